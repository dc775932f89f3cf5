// Starts Debian's libart as an interpreter, without a boot image. ART_BOOT is the boot classpath.
//
//   launcher [-Xoption...] run CLASSPATH MAIN_CLASS [ARGUMENT...]
//   launcher [-Xoption...] verify FILE[:LIBRARY...]...
//
// `verify` prints `kind<TAB>item<TAB>message` lines. For each FILE, the last has the kind `total`. The others are:
//
//   structure   The file does not open.
//   link        The class does not load.
//   hard        The class or the method causes a VerifyError.
//   soft        The method passes, but may throw when it runs.
//
// The exit status is 1 after a `structure` or `hard` finding, or an uncaught exception, and 2 for a usage error.

#include <android-base/strings.h>
#include <jni.h>
#include <unistd.h>

#include "art_method-inl.h"
#include "class_linker-inl.h"
#include "dex/art_dex_file_loader.h"
#include "dex/class_accessor-inl.h"
#include "handle_scope-inl.h"
#include "mirror/class-inl.h"
#include "mirror/class_loader.h"
#include "mirror/throwable.h"
#include "runtime.h"
#include "scoped_thread_state_change-inl.h"
#include "verifier/method_verifier.h"

namespace art {
namespace {

using Arguments = std::vector<std::string>;
using android::base::Split;
using android::base::StartsWith;

// SIGALRM ends the process if a program runs for longer than this.
constexpr unsigned kTimeoutSeconds = 120;

// The same limit for verifying one file, which loads further classes. The largest app takes about two seconds.
constexpr unsigned kVerifyTimeoutSeconds = 20;

// The same limit for loading one class. On cyclic supertypes, ART spins or waits for itself.
constexpr unsigned kLoadTimeoutSeconds = 3;

struct Totals {
  size_t classes = 0, methods = 0, hard = 0, soft = 0, link = 0;
};

void PrintFinding(const char* kind, const std::string& item, std::string message) {
  std::replace_if(message.begin(), message.end(), [](char c) { return c == '\n' || c == '\t'; }, ' ');
  printf("%s\t%s\t%s\n", kind, item.c_str(), message.c_str());
}

std::string FormatFailureTypes(uint32_t types) {
  std::ostringstream names;
  for (int bit = 0; bit < 31; bit++) {
    if (types >> bit & 1) names << static_cast<verifier::VerifyError>(1u << bit) << ' ';
  }
  return names.str();
}

// Clears the pending exception, and returns it and its causes without stack traces.
std::string TakeException(Thread* self) {
  std::string text;
  for (const std::string& line : Split(self->GetException()->Dump(), "\n")) {
    if (!StartsWith(line, "  at ") && !StartsWith(line, "(Throwable")) text += line + " ";
  }
  self->ClearException();
  return text;
}

// Appends the DEX files in `path` to `dex_files`. They are never freed, since the class linker refers to them.
bool OpenDexFiles(const std::string& path, std::vector<const DexFile*>* dex_files) {
  std::vector<std::unique_ptr<const DexFile>> opened;
  std::string error;
#if ART_VERSION == 11
  bool is_valid =
      ArtDexFileLoader().Open(path.c_str(), path, /*verify=*/true, /*verify_checksum=*/true, &error, &opened);
#else
  bool is_valid = ArtDexFileLoader(path).Open(/*verify=*/true, /*verify_checksum=*/true, &error, &opened);
#endif
  if (!is_valid) PrintFinding("structure", path, error);
  for (auto& dex : opened) dex_files->push_back(dex.release());
  return is_valid;
}

// Verifies `method` with the arguments that ClassLinker::PerformClassVerification passes on a device.
verifier::MethodVerifier::FailureData VerifyMethod(const ClassAccessor& accessor,
                                                   const ClassAccessor::Method& method,
                                                   Handle<mirror::DexCache> cache,
                                                   Handle<mirror::ClassLoader> loader, std::string* message) {
  Thread* self = Thread::Current();
  Runtime* runtime = Runtime::Current();
  ClassLinker* linker = runtime->GetClassLinker();
#if ART_VERSION == 11
  struct : verifier::VerifierCallback {
    void SetDontCompile(ArtMethod*, bool) override {}
    void SetMustCountLocks(ArtMethod*, bool) override {}
  } callback;
  ArtMethod* resolved = linker->ResolveMethod<ClassLinker::ResolveMode::kNoChecks>(
      method.GetIndex(), cache, loader, /*referrer=*/nullptr,
      method.GetInvokeType(accessor.GetClassDef().access_flags_));
  self->ClearException();
  return verifier::MethodVerifier::VerifyMethod(
      self, linker, runtime->GetArenaPool(), method.GetIndex(), &accessor.GetDexFile(), cache, loader,
      accessor.GetClassDef(), method.GetCodeItem(), resolved, method.GetAccessFlags(), /*callbacks=*/nullptr,
      &callback, /*allow_soft_failures=*/false, verifier::HardFailLogMode::kLogNone,
      /*need_precise_constants=*/false, runtime->GetTargetSdkVersion(), /*aot_mode=*/false, message);
#else
  return verifier::MethodVerifier::VerifyMethod(
      self, linker, runtime->GetArenaPool(), /*verifier_deps=*/nullptr, method.GetIndex(), &accessor.GetDexFile(),
      cache, loader, accessor.GetClassDef(), method.GetCodeItem(), method.GetAccessFlags(),
      verifier::HardFailLogMode::kLogNone, runtime->GetTargetSdkVersion(), /*aot_mode=*/false, message);
#endif
}

// Returns null, with a pending exception, if the class does not load.
ObjPtr<mirror::Class> LoadClass(const std::string& descriptor, Handle<mirror::ClassLoader> loader) {
  unsigned remaining_seconds = alarm(kLoadTimeoutSeconds);
  auto loaded = Runtime::Current()->GetClassLinker()->FindClass(Thread::Current(), descriptor.c_str(), loader);
  alarm(remaining_seconds);
  return loaded;
}

void VerifyClass(const ClassAccessor& accessor, Handle<mirror::DexCache> cache,
                 Handle<mirror::ClassLoader> loader, Totals* totals) {
  const DexFile& dex = accessor.GetDexFile();
  std::string descriptor = accessor.GetDescriptor();
  ObjPtr<mirror::Class> loaded = LoadClass(descriptor, loader);
  if (loaded == nullptr) {
    PrintFinding("link", descriptor, TakeException(Thread::Current()));
    totals->link++;
  } else if (&loaded->GetDexFile() != &dex) {
    return;  // The boot classpath or an earlier file defines the class, so ART never reads this definition.
  }
  totals->classes++;
  // This is the only check in ClassVerifier::VerifyClass that is not about a method.
  constexpr uint32_t kAbstractFinal = kAccAbstract | kAccFinal;
  if ((accessor.GetClassDef().access_flags_ & kAbstractFinal) == kAbstractFinal) {
    PrintFinding("hard", descriptor, "class is abstract and final");
    totals->hard++;
  }
  for (const ClassAccessor::Method& method : accessor.GetMethods()) {
    std::string message;
    auto result = VerifyMethod(accessor, method, cache, loader, &message);
    totals->methods++;
    if (result.kind == verifier::FailureKind::kNoFailure) continue;
    const dex::MethodId& id = dex.GetMethodId(method.GetIndex());
    std::string item = descriptor + "->" + dex.GetMethodName(id) + dex.GetMethodSignature(id).ToString();
    if (result.kind == verifier::FailureKind::kHardFailure) {
      PrintFinding("hard", item, message);
      totals->hard++;
    } else {
      PrintFinding("soft", item, FormatFailureTypes(result.types));
      totals->soft++;
    }
  }
}

// Verifies the first file of `classpath` in a new class loader. Returns false if a file does not open.
bool VerifyFirstFile(const std::string& classpath, Totals* totals) {
  std::vector<const DexFile*> dex_files;
  size_t input_count = 0;
  for (const std::string& path : Split(classpath, ":")) {
    if (!OpenDexFiles(path, &dex_files)) return false;
    if (input_count == 0) input_count = dex_files.size();
  }
  Thread* self = Thread::Current();
  ScopedObjectAccess access(self);
  ClassLinker* linker = Runtime::Current()->GetClassLinker();
  StackHandleScope<2> scope(self);
  auto loader = scope.NewHandle(access.Decode<mirror::ClassLoader>(linker->CreatePathClassLoader(self, dex_files)));
  auto cache = scope.NewHandle<mirror::DexCache>(nullptr);
  for (size_t index = 0; index < input_count; index++) {
    cache.Assign(linker->RegisterDexFile(*dex_files[index], loader.Get()));
    for (ClassAccessor accessor : dex_files[index]->GetClasses()) VerifyClass(accessor, cache, loader, totals);
  }
  return true;
}

int VerifyFiles(const Arguments& classpaths) {
  int status = 0;
  for (const std::string& classpath : classpaths) {
    alarm(kVerifyTimeoutSeconds);
    Totals totals;
    if (!VerifyFirstFile(classpath, &totals) || totals.hard > 0) status = 1;
    printf("total\t%s\tclasses=%zu methods=%zu hard=%zu soft=%zu link=%zu\n", classpath.c_str(), totals.classes,
           totals.methods, totals.hard, totals.soft, totals.link);
  }
  return status;
}

int RunMain(JavaVM* vm, JNIEnv* env, std::string class_name, const Arguments& arguments) {
  alarm(kTimeoutSeconds);
  std::replace(class_name.begin(), class_name.end(), '.', '/');
  jobjectArray array = env->NewObjectArray(arguments.size(), env->FindClass("java/lang/String"), nullptr);
  for (size_t index = 0; index < arguments.size(); index++) {
    env->SetObjectArrayElement(array, index, env->NewStringUTF(arguments[index].c_str()));
  }
  if (jclass main_class = env->FindClass(class_name.c_str())) {
    if (jmethodID main = env->GetStaticMethodID(main_class, "main", "([Ljava/lang/String;)V")) {
      env->CallStaticVoidMethod(main_class, main, array);
    }
  }
  if (env->ExceptionCheck()) {
    env->ExceptionDescribe();
    return 1;
  }
  vm->DetachCurrentThread();
  vm->DestroyJavaVM();  // Waits for the program's other threads.
  return 0;
}

int RunCommand(const Arguments& arguments) {
  auto command = std::find_if(arguments.begin(), arguments.end(), [](auto& word) { return word[0] != '-'; });
  bool is_run = arguments.end() - command >= 3 && *command == "run";
  bool is_verify = arguments.end() - command >= 2 && *command == "verify";
  const char* boot_classpath = getenv("ART_BOOT");
  if (!(is_run || is_verify) || boot_classpath == nullptr) {
    fputs("usage: [-Xoption...] run CLASSPATH MAIN_CLASS [ARGUMENT...] | verify FILE[:LIBRARY...]...\n", stderr);
    return 2;
  }
  Arguments words = {std::string("-Xbootclasspath:") + boot_classpath, "-Ximage:/no/boot.art", "-Xnoimage-dex2oat",
                     "-Xusejit:false", "-Xmx512m", "-Xtarget-sdk-version:34", "-Duser.locale=en-US"};
  words.insert(words.end(), arguments.begin(), command);
  if (is_run) words.insert(words.end(), {"-cp", command[1]});
  std::vector<JavaVMOption> options;
  for (const std::string& word : words) options.push_back({word.c_str(), nullptr});
  JavaVMInitArgs init = {JNI_VERSION_1_6, static_cast<jint>(options.size()), options.data(), JNI_FALSE};
  JavaVM* vm;
  JNIEnv* env;
  if (JNI_CreateJavaVM(&vm, &env, &init) != JNI_OK) return 2;
  if (is_run) return RunMain(vm, env, command[2], {command + 3, arguments.end()});
  return VerifyFiles({command + 1, arguments.end()});
}

}  // namespace
}  // namespace art

int main(int argc, char** argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  // Static destructors are skipped, since the runtime's threads may still be running.
  _exit(art::RunCommand({argv + 1, argv + argc}));
}
