//! `.return`: replaces a method's body with one that returns a constant.

use dexsmith_base::{Error, Result};
use dexsmith_dex::descriptor::Primitive;
use dexsmith_dex::{
    AccessFlags, Body, DexFile, Fragment, Instruction, Method, MethodId, Mutf8, Node, Opcode, Value,
    descriptor,
};
use dexsmith_smali::patch::Returned;

use crate::transaction::{FIRST_NEW_ORIGIN, FragmentBuilder};

/// The types to which a string is assignable.
const STRING_SUPERTYPES: [&str; 5] = [
    "Ljava/lang/String;",
    "Ljava/lang/Object;",
    "Ljava/lang/CharSequence;",
    "Ljava/lang/Comparable;",
    "Ljava/io/Serializable;",
];

fn is_string_supertype(ty: Mutf8<'_>) -> bool {
    STRING_SUPERTYPES.iter().any(|&supertype| ty == supertype)
}

/// Finds the primitive type that `ty` is or wraps.
fn find_primitive(ty: Mutf8<'_>) -> Option<&'static Primitive> {
    Primitive::ALL[1..].iter().find(|primitive| ty == primitive.descriptor || ty == primitive.wrapper)
}

/// Replaces the code of `method`, whose id is in `dex`, with code that returns `value`.
pub(crate) fn set_return_body(
    builder: &mut FragmentBuilder,
    dex: &DexFile<'_>,
    method: &mut Method,
    value: &Returned,
) -> Result<()> {
    let create_error =
        |predicate: &str| Error::invalid_operation(format_args!("{} {predicate}", dex.describe(method.id)));
    if method.access.contains(AccessFlags::ABSTRACT) {
        return Err(create_error("is abstract, so it has no body to replace")
            .with_help("patch the methods that implement it, or put `.access -abstract` first"));
    }
    let proto = dex.proto(dex.method_id(method.id)?.proto)?;
    let return_type = dex.descriptor(proto.return_type)?;
    let Some((local_count, instructions)) = build_return_body(&mut builder.fragment, return_type, value)
    else {
        let (type_name, help) = describe_expected_value(return_type);
        return Err(create_error(&format!("returns {type_name}")).with_help(help));
    };
    let parameter_widths =
        proto.parameters.iter().map(|ty| Ok(u32::from(descriptor::register_width(dex.descriptor(ty)?))));
    let ins = u32::from(!method.is_static()) + parameter_widths.sum::<Result<u32>>()?;
    let registers =
        u16::try_from(ins + u32::from(local_count)).map_err(|_| create_error("has too many parameters"))?;
    let mut body = Body { registers, ins: registers - local_count, ..Body::default() };
    instructions
        .into_iter()
        .for_each(|instruction| body.push(Node::Instruction(instruction), FIRST_NEW_ORIGIN));
    // `synchronized` applies only to native methods. Bytecode enters its own monitors.
    method.access -= AccessFlags::NATIVE | AccessFlags::SYNCHRONIZED;
    Ok(builder.set_method_body(method, &body)?)
}

/// Returns the number of local registers and the instructions that return `value` as `return_type`, or `None` if the
/// type cannot represent it.
fn build_return_body(
    fragment: &mut Fragment,
    return_type: Mutf8<'_>,
    value: &Returned,
) -> Option<(u16, Vec<Instruction>)> {
    let with_v0 = |opcode| Instruction::new(opcode, &[0]);
    let return_object = |load| Some((1, vec![load, with_v0(Opcode::RETURN_OBJECT)]));
    match value {
        Returned::Void if return_type == "V" => Some((0, vec![Instruction::new(Opcode::RETURN_VOID, &[])])),
        Returned::Null if descriptor::shorty(return_type) == b'L' => return_object(with_v0(Opcode::CONST_4)),
        Returned::String(text) if is_string_supertype(return_type) => {
            return_object(with_v0(Opcode::CONST_STRING).with_index(fragment.intern_string(text.as_mutf8())))
        }
        Returned::Primitive(value) => {
            let primitive = Mutf8::new(find_primitive(return_type)?.descriptor.as_bytes());
            let width = descriptor::register_width(primitive);
            let load =
                build_const_instruction(encode_literal(*value, descriptor::shorty(primitive))?, width == 2)?;
            if return_type == primitive {
                let opcode = if width == 2 { Opcode::RETURN_WIDE } else { Opcode::RETURN };
                return Some((width, vec![load, with_v0(opcode)]));
            }
            let (wrapper, parameter) = (fragment.intern_type(return_type), fragment.intern_type(primitive));
            let value_of = MethodId {
                class: wrapper,
                name: fragment.intern_string(Mutf8::new(b"valueOf")),
                proto: fragment.intern_proto(wrapper, &[parameter]),
            };
            let call = Instruction::new(Opcode::INVOKE_STATIC, &[0, 1][..width.into()])
                .with_index(fragment.intern_method(value_of));
            Some((
                width,
                vec![load, call, with_v0(Opcode::MOVE_RESULT_OBJECT), with_v0(Opcode::RETURN_OBJECT)],
            ))
        }
        _ => None,
    }
}

/// Returns the register content for `value` as the primitive type `shorty`, or `None` if it is out of range.
fn encode_literal(value: Value, shorty: u8) -> Option<i64> {
    let (integer, real) = match value {
        Value::Boolean(value) => return (shorty == b'Z').then_some(value.into()),
        Value::Float(bits) if shorty == b'F' => return Some((bits as i32).into()),
        Value::Float(bits) => (None, f32::from_bits(bits).into()),
        Value::Double(bits) => (None, f64::from_bits(bits)),
        Value::Byte(number) => (Some(number.into()), number.into()),
        Value::Short(number) => (Some(number.into()), number.into()),
        Value::Char(number) => (Some(number.into()), number.into()),
        Value::Int(number) => (Some(number.into()), number.into()),
        Value::Long(number) => (Some(number), number as f64),
        _ => return None,
    };
    let check_range = |min: i64, max: i64| integer.filter(|number| (min..=max).contains(number));
    match shorty {
        b'Z' => check_range(0, 1),
        b'B' => check_range(i8::MIN.into(), i8::MAX.into()),
        b'S' => check_range(i16::MIN.into(), i16::MAX.into()),
        b'C' => check_range(0, u16::MAX.into()),
        // An unsigned value, such as the color 0xff000000, uses all 32 bits.
        b'I' => check_range(i32::MIN.into(), u32::MAX.into()).map(|number| (number as i32).into()),
        b'J' => integer,
        b'F' if integer.is_some_and(|number| number as f32 as i128 != number.into()) => None,
        b'D' if integer.is_some_and(|number| real as i128 != number.into()) => None,
        b'F' if real != 0.0 && real as f32 == 0.0 => None,
        b'F' => {
            ((real as f32).is_finite() == real.is_finite()).then(|| ((real as f32).to_bits() as i32).into())
        }
        _ => Some(real.to_bits() as i64),
    }
}

/// Returns the shortest instruction that loads `literal` into `v0`.
fn build_const_instruction(literal: i64, is_wide: bool) -> Option<Instruction> {
    let opcodes = match is_wide {
        true => [Opcode::CONST_WIDE_16, Opcode::CONST_WIDE_HIGH16, Opcode::CONST_WIDE_32, Opcode::CONST_WIDE],
        false => [Opcode::CONST_4, Opcode::CONST_16, Opcode::CONST_HIGH16, Opcode::CONST],
    };
    let mut instructions =
        opcodes.into_iter().map(|opcode| Instruction::new(opcode, &[0]).with_literal(literal));
    instructions.find(|instruction| instruction.check().is_ok())
}

/// Returns the name of `return_type` for a message, and help on how to return a value of it.
fn describe_expected_value(return_type: Mutf8<'_>) -> (String, String) {
    let primitive = find_primitive(return_type);
    let help = match primitive {
        Some(Primitive { descriptor: "Z", .. }) => "write `.return true` or `.return false`".to_owned(),
        Some(Primitive { java_name, .. }) => format!("write a number that fits the type `{java_name}`"),
        None if return_type == "V" => return ("`void`".to_owned(), "write `.return void`".to_owned()),
        None if is_string_supertype(return_type) => "write a string or `null`".to_owned(),
        None => "write `.return null`, or replace the method inside `.patch class`".to_owned(),
    };
    let unboxed = primitive.filter(|primitive| return_type == primitive.descriptor);
    (unboxed.map_or(format!("`{return_type}`"), |primitive| format!("`{}`", primitive.java_name)), help)
}

/// Returns the detail that the report shows for a method that now returns `value`.
pub(crate) fn describe_return(value: &Returned) -> String {
    let text = match *value {
        Returned::Void => "immediately".to_owned(),
        Returned::Null => "null".to_owned(),
        Returned::String(ref text) => format!("{text:?}"),
        Returned::Primitive(Value::Boolean(value)) => value.to_string(),
        Returned::Primitive(Value::Float(bits)) => f32::from_bits(bits).to_string(),
        Returned::Primitive(Value::Double(bits)) => f64::from_bits(bits).to_string(),
        Returned::Primitive(integer) => encode_literal(integer, b'J').unwrap_or_default().to_string(),
    };
    format!("returns {text}")
}
