import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * Runs Java tools one after another, so that the JVM starts and warms up only once.
 *
 * <p>A request is a line of tab-separated fields: a file for standard output, one for standard error, the main
 * class and its arguments. The reply is an empty line. A tool that fails terminates the JVM.
 */
public class ToolServer {
    public static void main(String[] unused) throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream replies = System.out;
        for (String request; (request = requests.readLine()) != null; ) {
            String[] fields = request.split("\t");
            System.setOut(new PrintStream(fields[0], StandardCharsets.UTF_8));
            System.setErr(new PrintStream(fields[1], StandardCharsets.UTF_8));
            Object arguments = Arrays.copyOfRange(fields, 3, fields.length);
            try {
                Class.forName(fields[2]).getMethod("main", String[].class).invoke(null, arguments);
            } catch (ReflectiveOperationException error) {
                (error.getCause() == null ? error : error.getCause()).printStackTrace();
                System.exit(1);
            }
            System.out.close();
            System.err.close();
            replies.println();
        }
    }
}
