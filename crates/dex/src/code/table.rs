//! The opcode table. Decoding, encoding, printing, parsing, verifying and index remapping all read it.

use super::opcode::OpcodeInfo;
use crate::AccessType::*;
use crate::BinaryOperator::*;
use crate::Condition::*;
use crate::InvokeKind::*;
use crate::OpcodeKind::*;
use crate::UnaryOperator::*;
use crate::{Format, NanBias, NumericType, Opcode, OpcodeKind, Operand, Pool, RegisterKind};

const INT: Operand = read(RegisterKind::Int);
const FLOAT: Operand = read(RegisterKind::Float);
const LONG: Operand = read(RegisterKind::Long);
const DOUBLE: Operand = read(RegisterKind::Double);
const OBJECT: Operand = read(RegisterKind::Object);
const WORD: Operand = read(RegisterKind::Word);
const WIDE: Operand = read(RegisterKind::Wide);
const INT_OR_OBJECT: Operand = read(RegisterKind::IntOrObject);

const fn read(kind: RegisterKind) -> Operand {
    Operand { kind, reads: true, writes: false }
}

const fn write(operand: Operand) -> Operand {
    Operand { reads: false, writes: true, ..operand }
}

const fn update(operand: Operand) -> Operand {
    Operand { writes: true, ..operand }
}

const fn can_throw(kind: OpcodeKind, operands: &[Operand]) -> bool {
    match kind {
        // Only integer division throws on a zero divisor.
        Binary(Divide | Remainder) => matches!(operands[0].kind, RegisterKind::Int | RegisterKind::Long),
        Nop | Move | MoveResult | MoveException | Return | Const | Goto | Switch | If(_) | Unused => false,
        Compare(_) | Unary(_) | Convert(_) | Binary(_) => false,
        _ => true,
    }
}

const UNUSED: OpcodeInfo = OpcodeInfo {
    mnemonic: "",
    format: Format::F10x,
    pool: None,
    kind: Unused,
    operands: &[],
    can_throw: false,
    can_continue: true,
    canonical: None,
};

/// Each row is: value, constant, mnemonic, format, optional pool, kind, register operands, and after `=>` the
/// canonical opcode if the row is an encoding variant of another.
macro_rules! opcodes {
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
    ($(
        $value:literal $name:ident $mnemonic:literal $format:ident $($pool:ident)?,
        $kind:expr, $operands:expr $(=> $canonical:ident)?;
    )*) => {
        impl Opcode {
            $(#[doc = concat!("`", $mnemonic, "`")] pub const $name: Self = Self($value);)*
        }

        pub(super) static TABLE: [OpcodeInfo; 256] = {
            let mut table = [UNUSED; 256];
            $(table[$value] = OpcodeInfo {
                mnemonic: $mnemonic,
                format: Format::$format,
                pool: opcodes!(@option $(Pool::$pool)?),
                kind: $kind,
                operands: const { &$operands },
                can_throw: can_throw($kind, &$operands),
                can_continue: !matches!($kind, Return | Throw | Goto),
                canonical: opcodes!(@option $(Opcode::$canonical)?),
            };)*
            table
        };
    };
}

opcodes! {
    0x00 NOP                      "nop"                      F10x,          Nop, [];
    0x01 MOVE                     "move"                     F12x,          Move, [write(WORD), WORD];
    0x02 MOVE_FROM16              "move/from16"              F22x,          Move, [write(WORD), WORD] => MOVE;
    0x03 MOVE_16                  "move/16"                  F32x,          Move, [write(WORD), WORD] => MOVE;
    0x04 MOVE_WIDE                "move-wide"                F12x,          Move, [write(WIDE), WIDE];
    0x05 MOVE_WIDE_FROM16         "move-wide/from16"         F22x,          Move, [write(WIDE), WIDE] => MOVE_WIDE;
    0x06 MOVE_WIDE_16             "move-wide/16"             F32x,          Move, [write(WIDE), WIDE] => MOVE_WIDE;
    0x07 MOVE_OBJECT              "move-object"              F12x,          Move, [write(OBJECT), OBJECT];
    0x08 MOVE_OBJECT_FROM16       "move-object/from16"       F22x,          Move, [write(OBJECT), OBJECT] => MOVE_OBJECT;
    0x09 MOVE_OBJECT_16           "move-object/16"           F32x,          Move, [write(OBJECT), OBJECT] => MOVE_OBJECT;
    0x0a MOVE_RESULT              "move-result"              F11x,          MoveResult, [write(WORD)];
    0x0b MOVE_RESULT_WIDE         "move-result-wide"         F11x,          MoveResult, [write(WIDE)];
    0x0c MOVE_RESULT_OBJECT       "move-result-object"       F11x,          MoveResult, [write(OBJECT)];
    0x0d MOVE_EXCEPTION           "move-exception"           F11x,          MoveException, [write(OBJECT)];
    0x0e RETURN_VOID              "return-void"              F10x,          Return, [];
    0x0f RETURN                   "return"                   F11x,          Return, [WORD];
    0x10 RETURN_WIDE              "return-wide"              F11x,          Return, [WIDE];
    0x11 RETURN_OBJECT            "return-object"            F11x,          Return, [OBJECT];
    0x12 CONST_4                  "const/4"                  F11n,          Const, [write(WORD)] => CONST;
    0x13 CONST_16                 "const/16"                 F21s,          Const, [write(WORD)] => CONST;
    0x14 CONST                    "const"                    F31i,          Const, [write(WORD)];
    0x15 CONST_HIGH16             "const/high16"             F21h,          Const, [write(WORD)] => CONST;
    0x16 CONST_WIDE_16            "const-wide/16"            F21s,          Const, [write(WIDE)] => CONST_WIDE;
    0x17 CONST_WIDE_32            "const-wide/32"            F31i,          Const, [write(WIDE)] => CONST_WIDE;
    0x18 CONST_WIDE               "const-wide"               F51l,          Const, [write(WIDE)];
    0x19 CONST_WIDE_HIGH16        "const-wide/high16"        F21h,          Const, [write(WIDE)] => CONST_WIDE;
    0x1a CONST_STRING             "const-string"             F21c String,   ConstObject, [write(OBJECT)];
    0x1b CONST_STRING_JUMBO       "const-string/jumbo"       F31c String,   ConstObject, [write(OBJECT)] => CONST_STRING;
    0x1c CONST_CLASS              "const-class"              F21c Type,     ConstObject, [write(OBJECT)];
    0x1d MONITOR_ENTER            "monitor-enter"            F11x,          MonitorEnter, [OBJECT];
    0x1e MONITOR_EXIT             "monitor-exit"             F11x,          MonitorExit, [OBJECT];
    0x1f CHECK_CAST               "check-cast"               F21c Type,     CheckCast, [update(OBJECT)];
    0x20 INSTANCE_OF              "instance-of"              F22c Type,     InstanceOf, [write(INT), OBJECT];
    0x21 ARRAY_LENGTH             "array-length"             F12x,          ArrayLength, [write(INT), OBJECT];
    0x22 NEW_INSTANCE             "new-instance"             F21c Type,     NewInstance, [write(OBJECT)];
    0x23 NEW_ARRAY                "new-array"                F22c Type,     NewArray, [write(OBJECT), INT];
    0x24 FILLED_NEW_ARRAY         "filled-new-array"         F35c Type,     FilledNewArray, [];
    0x25 FILLED_NEW_ARRAY_RANGE   "filled-new-array/range"   F3rc Type,     FilledNewArray, [] => FILLED_NEW_ARRAY;
    0x26 FILL_ARRAY_DATA          "fill-array-data"          F31t,          FillArrayData, [OBJECT];
    0x27 THROW                    "throw"                    F11x,          Throw, [OBJECT];
    0x28 GOTO                     "goto"                     F10t,          Goto, [];
    0x29 GOTO_16                  "goto/16"                  F20t,          Goto, [] => GOTO;
    0x2a GOTO_32                  "goto/32"                  F30t,          Goto, [] => GOTO;
    0x2b PACKED_SWITCH            "packed-switch"            F31t,          Switch, [INT];
    0x2c SPARSE_SWITCH            "sparse-switch"            F31t,          Switch, [INT];
    0x2d CMPL_FLOAT               "cmpl-float"               F23x,          Compare(Some(NanBias::Less)), [write(INT), FLOAT, FLOAT];
    0x2e CMPG_FLOAT               "cmpg-float"               F23x,          Compare(Some(NanBias::Greater)), [write(INT), FLOAT, FLOAT];
    0x2f CMPL_DOUBLE              "cmpl-double"              F23x,          Compare(Some(NanBias::Less)), [write(INT), DOUBLE, DOUBLE];
    0x30 CMPG_DOUBLE              "cmpg-double"              F23x,          Compare(Some(NanBias::Greater)), [write(INT), DOUBLE, DOUBLE];
    0x31 CMP_LONG                 "cmp-long"                 F23x,          Compare(None), [write(INT), LONG, LONG];
    0x32 IF_EQ                    "if-eq"                    F22t,          If(Equal), [INT_OR_OBJECT, INT_OR_OBJECT];
    0x33 IF_NE                    "if-ne"                    F22t,          If(NotEqual), [INT_OR_OBJECT, INT_OR_OBJECT];
    0x34 IF_LT                    "if-lt"                    F22t,          If(Less), [INT, INT];
    0x35 IF_GE                    "if-ge"                    F22t,          If(GreaterOrEqual), [INT, INT];
    0x36 IF_GT                    "if-gt"                    F22t,          If(Greater), [INT, INT];
    0x37 IF_LE                    "if-le"                    F22t,          If(LessOrEqual), [INT, INT];
    0x38 IF_EQZ                   "if-eqz"                   F21t,          If(Equal), [INT_OR_OBJECT];
    0x39 IF_NEZ                   "if-nez"                   F21t,          If(NotEqual), [INT_OR_OBJECT];
    0x3a IF_LTZ                   "if-ltz"                   F21t,          If(Less), [INT];
    0x3b IF_GEZ                   "if-gez"                   F21t,          If(GreaterOrEqual), [INT];
    0x3c IF_GTZ                   "if-gtz"                   F21t,          If(Greater), [INT];
    0x3d IF_LEZ                   "if-lez"                   F21t,          If(LessOrEqual), [INT];
    0x44 AGET                     "aget"                     F23x,          ArrayGet(Word), [write(WORD), OBJECT, INT];
    0x45 AGET_WIDE                "aget-wide"                F23x,          ArrayGet(Wide), [write(WIDE), OBJECT, INT];
    0x46 AGET_OBJECT              "aget-object"              F23x,          ArrayGet(Object), [write(OBJECT), OBJECT, INT];
    0x47 AGET_BOOLEAN             "aget-boolean"             F23x,          ArrayGet(Boolean), [write(INT), OBJECT, INT];
    0x48 AGET_BYTE                "aget-byte"                F23x,          ArrayGet(Byte), [write(INT), OBJECT, INT];
    0x49 AGET_CHAR                "aget-char"                F23x,          ArrayGet(Char), [write(INT), OBJECT, INT];
    0x4a AGET_SHORT               "aget-short"               F23x,          ArrayGet(Short), [write(INT), OBJECT, INT];
    0x4b APUT                     "aput"                     F23x,          ArrayPut(Word), [WORD, OBJECT, INT];
    0x4c APUT_WIDE                "aput-wide"                F23x,          ArrayPut(Wide), [WIDE, OBJECT, INT];
    0x4d APUT_OBJECT              "aput-object"              F23x,          ArrayPut(Object), [OBJECT, OBJECT, INT];
    0x4e APUT_BOOLEAN             "aput-boolean"             F23x,          ArrayPut(Boolean), [INT, OBJECT, INT];
    0x4f APUT_BYTE                "aput-byte"                F23x,          ArrayPut(Byte), [INT, OBJECT, INT];
    0x50 APUT_CHAR                "aput-char"                F23x,          ArrayPut(Char), [INT, OBJECT, INT];
    0x51 APUT_SHORT               "aput-short"               F23x,          ArrayPut(Short), [INT, OBJECT, INT];
    0x52 IGET                     "iget"                     F22c Field,    InstanceGet(Word), [write(WORD), OBJECT];
    0x53 IGET_WIDE                "iget-wide"                F22c Field,    InstanceGet(Wide), [write(WIDE), OBJECT];
    0x54 IGET_OBJECT              "iget-object"              F22c Field,    InstanceGet(Object), [write(OBJECT), OBJECT];
    0x55 IGET_BOOLEAN             "iget-boolean"             F22c Field,    InstanceGet(Boolean), [write(INT), OBJECT];
    0x56 IGET_BYTE                "iget-byte"                F22c Field,    InstanceGet(Byte), [write(INT), OBJECT];
    0x57 IGET_CHAR                "iget-char"                F22c Field,    InstanceGet(Char), [write(INT), OBJECT];
    0x58 IGET_SHORT               "iget-short"               F22c Field,    InstanceGet(Short), [write(INT), OBJECT];
    0x59 IPUT                     "iput"                     F22c Field,    InstancePut(Word), [WORD, OBJECT];
    0x5a IPUT_WIDE                "iput-wide"                F22c Field,    InstancePut(Wide), [WIDE, OBJECT];
    0x5b IPUT_OBJECT              "iput-object"              F22c Field,    InstancePut(Object), [OBJECT, OBJECT];
    0x5c IPUT_BOOLEAN             "iput-boolean"             F22c Field,    InstancePut(Boolean), [INT, OBJECT];
    0x5d IPUT_BYTE                "iput-byte"                F22c Field,    InstancePut(Byte), [INT, OBJECT];
    0x5e IPUT_CHAR                "iput-char"                F22c Field,    InstancePut(Char), [INT, OBJECT];
    0x5f IPUT_SHORT               "iput-short"               F22c Field,    InstancePut(Short), [INT, OBJECT];
    0x60 SGET                     "sget"                     F21c Field,    StaticGet(Word), [write(WORD)];
    0x61 SGET_WIDE                "sget-wide"                F21c Field,    StaticGet(Wide), [write(WIDE)];
    0x62 SGET_OBJECT              "sget-object"              F21c Field,    StaticGet(Object), [write(OBJECT)];
    0x63 SGET_BOOLEAN             "sget-boolean"             F21c Field,    StaticGet(Boolean), [write(INT)];
    0x64 SGET_BYTE                "sget-byte"                F21c Field,    StaticGet(Byte), [write(INT)];
    0x65 SGET_CHAR                "sget-char"                F21c Field,    StaticGet(Char), [write(INT)];
    0x66 SGET_SHORT               "sget-short"               F21c Field,    StaticGet(Short), [write(INT)];
    0x67 SPUT                     "sput"                     F21c Field,    StaticPut(Word), [WORD];
    0x68 SPUT_WIDE                "sput-wide"                F21c Field,    StaticPut(Wide), [WIDE];
    0x69 SPUT_OBJECT              "sput-object"              F21c Field,    StaticPut(Object), [OBJECT];
    0x6a SPUT_BOOLEAN             "sput-boolean"             F21c Field,    StaticPut(Boolean), [INT];
    0x6b SPUT_BYTE                "sput-byte"                F21c Field,    StaticPut(Byte), [INT];
    0x6c SPUT_CHAR                "sput-char"                F21c Field,    StaticPut(Char), [INT];
    0x6d SPUT_SHORT               "sput-short"               F21c Field,    StaticPut(Short), [INT];
    0x6e INVOKE_VIRTUAL           "invoke-virtual"           F35c Method,   Invoke(Virtual), [];
    0x6f INVOKE_SUPER             "invoke-super"             F35c Method,   Invoke(Super), [];
    0x70 INVOKE_DIRECT            "invoke-direct"            F35c Method,   Invoke(Direct), [];
    0x71 INVOKE_STATIC            "invoke-static"            F35c Method,   Invoke(Static), [];
    0x72 INVOKE_INTERFACE         "invoke-interface"         F35c Method,   Invoke(Interface), [];
    0x74 INVOKE_VIRTUAL_RANGE     "invoke-virtual/range"     F3rc Method,   Invoke(Virtual), [] => INVOKE_VIRTUAL;
    0x75 INVOKE_SUPER_RANGE       "invoke-super/range"       F3rc Method,   Invoke(Super), [] => INVOKE_SUPER;
    0x76 INVOKE_DIRECT_RANGE      "invoke-direct/range"      F3rc Method,   Invoke(Direct), [] => INVOKE_DIRECT;
    0x77 INVOKE_STATIC_RANGE      "invoke-static/range"      F3rc Method,   Invoke(Static), [] => INVOKE_STATIC;
    0x78 INVOKE_INTERFACE_RANGE   "invoke-interface/range"   F3rc Method,   Invoke(Interface), [] => INVOKE_INTERFACE;
    0x7b NEG_INT                  "neg-int"                  F12x,          Unary(Negate), [write(INT), INT];
    0x7c NOT_INT                  "not-int"                  F12x,          Unary(Not), [write(INT), INT];
    0x7d NEG_LONG                 "neg-long"                 F12x,          Unary(Negate), [write(LONG), LONG];
    0x7e NOT_LONG                 "not-long"                 F12x,          Unary(Not), [write(LONG), LONG];
    0x7f NEG_FLOAT                "neg-float"                F12x,          Unary(Negate), [write(FLOAT), FLOAT];
    0x80 NEG_DOUBLE               "neg-double"               F12x,          Unary(Negate), [write(DOUBLE), DOUBLE];
    0x81 INT_TO_LONG              "int-to-long"              F12x,          Convert(NumericType::Long), [write(LONG), INT];
    0x82 INT_TO_FLOAT             "int-to-float"             F12x,          Convert(NumericType::Float), [write(FLOAT), INT];
    0x83 INT_TO_DOUBLE            "int-to-double"            F12x,          Convert(NumericType::Double), [write(DOUBLE), INT];
    0x84 LONG_TO_INT              "long-to-int"              F12x,          Convert(NumericType::Int), [write(INT), LONG];
    0x85 LONG_TO_FLOAT            "long-to-float"            F12x,          Convert(NumericType::Float), [write(FLOAT), LONG];
    0x86 LONG_TO_DOUBLE           "long-to-double"           F12x,          Convert(NumericType::Double), [write(DOUBLE), LONG];
    0x87 FLOAT_TO_INT             "float-to-int"             F12x,          Convert(NumericType::Int), [write(INT), FLOAT];
    0x88 FLOAT_TO_LONG            "float-to-long"            F12x,          Convert(NumericType::Long), [write(LONG), FLOAT];
    0x89 FLOAT_TO_DOUBLE          "float-to-double"          F12x,          Convert(NumericType::Double), [write(DOUBLE), FLOAT];
    0x8a DOUBLE_TO_INT            "double-to-int"            F12x,          Convert(NumericType::Int), [write(INT), DOUBLE];
    0x8b DOUBLE_TO_LONG           "double-to-long"           F12x,          Convert(NumericType::Long), [write(LONG), DOUBLE];
    0x8c DOUBLE_TO_FLOAT          "double-to-float"          F12x,          Convert(NumericType::Float), [write(FLOAT), DOUBLE];
    0x8d INT_TO_BYTE              "int-to-byte"              F12x,          Convert(NumericType::Byte), [write(INT), INT];
    0x8e INT_TO_CHAR              "int-to-char"              F12x,          Convert(NumericType::Char), [write(INT), INT];
    0x8f INT_TO_SHORT             "int-to-short"             F12x,          Convert(NumericType::Short), [write(INT), INT];
    0x90 ADD_INT                  "add-int"                  F23x,          Binary(Add), [write(INT), INT, INT];
    0x91 SUB_INT                  "sub-int"                  F23x,          Binary(Subtract), [write(INT), INT, INT];
    0x92 MUL_INT                  "mul-int"                  F23x,          Binary(Multiply), [write(INT), INT, INT];
    0x93 DIV_INT                  "div-int"                  F23x,          Binary(Divide), [write(INT), INT, INT];
    0x94 REM_INT                  "rem-int"                  F23x,          Binary(Remainder), [write(INT), INT, INT];
    0x95 AND_INT                  "and-int"                  F23x,          Binary(And), [write(INT), INT, INT];
    0x96 OR_INT                   "or-int"                   F23x,          Binary(Or), [write(INT), INT, INT];
    0x97 XOR_INT                  "xor-int"                  F23x,          Binary(Xor), [write(INT), INT, INT];
    0x98 SHL_INT                  "shl-int"                  F23x,          Binary(ShiftLeft), [write(INT), INT, INT];
    0x99 SHR_INT                  "shr-int"                  F23x,          Binary(ShiftRight), [write(INT), INT, INT];
    0x9a USHR_INT                 "ushr-int"                 F23x,          Binary(UnsignedShiftRight), [write(INT), INT, INT];
    0x9b ADD_LONG                 "add-long"                 F23x,          Binary(Add), [write(LONG), LONG, LONG];
    0x9c SUB_LONG                 "sub-long"                 F23x,          Binary(Subtract), [write(LONG), LONG, LONG];
    0x9d MUL_LONG                 "mul-long"                 F23x,          Binary(Multiply), [write(LONG), LONG, LONG];
    0x9e DIV_LONG                 "div-long"                 F23x,          Binary(Divide), [write(LONG), LONG, LONG];
    0x9f REM_LONG                 "rem-long"                 F23x,          Binary(Remainder), [write(LONG), LONG, LONG];
    0xa0 AND_LONG                 "and-long"                 F23x,          Binary(And), [write(LONG), LONG, LONG];
    0xa1 OR_LONG                  "or-long"                  F23x,          Binary(Or), [write(LONG), LONG, LONG];
    0xa2 XOR_LONG                 "xor-long"                 F23x,          Binary(Xor), [write(LONG), LONG, LONG];
    0xa3 SHL_LONG                 "shl-long"                 F23x,          Binary(ShiftLeft), [write(LONG), LONG, INT];
    0xa4 SHR_LONG                 "shr-long"                 F23x,          Binary(ShiftRight), [write(LONG), LONG, INT];
    0xa5 USHR_LONG                "ushr-long"                F23x,          Binary(UnsignedShiftRight), [write(LONG), LONG, INT];
    0xa6 ADD_FLOAT                "add-float"                F23x,          Binary(Add), [write(FLOAT), FLOAT, FLOAT];
    0xa7 SUB_FLOAT                "sub-float"                F23x,          Binary(Subtract), [write(FLOAT), FLOAT, FLOAT];
    0xa8 MUL_FLOAT                "mul-float"                F23x,          Binary(Multiply), [write(FLOAT), FLOAT, FLOAT];
    0xa9 DIV_FLOAT                "div-float"                F23x,          Binary(Divide), [write(FLOAT), FLOAT, FLOAT];
    0xaa REM_FLOAT                "rem-float"                F23x,          Binary(Remainder), [write(FLOAT), FLOAT, FLOAT];
    0xab ADD_DOUBLE               "add-double"               F23x,          Binary(Add), [write(DOUBLE), DOUBLE, DOUBLE];
    0xac SUB_DOUBLE               "sub-double"               F23x,          Binary(Subtract), [write(DOUBLE), DOUBLE, DOUBLE];
    0xad MUL_DOUBLE               "mul-double"               F23x,          Binary(Multiply), [write(DOUBLE), DOUBLE, DOUBLE];
    0xae DIV_DOUBLE               "div-double"               F23x,          Binary(Divide), [write(DOUBLE), DOUBLE, DOUBLE];
    0xaf REM_DOUBLE               "rem-double"               F23x,          Binary(Remainder), [write(DOUBLE), DOUBLE, DOUBLE];
    0xb0 ADD_INT_2ADDR            "add-int/2addr"            F12x,          Binary(Add), [update(INT), INT] => ADD_INT;
    0xb1 SUB_INT_2ADDR            "sub-int/2addr"            F12x,          Binary(Subtract), [update(INT), INT] => SUB_INT;
    0xb2 MUL_INT_2ADDR            "mul-int/2addr"            F12x,          Binary(Multiply), [update(INT), INT] => MUL_INT;
    0xb3 DIV_INT_2ADDR            "div-int/2addr"            F12x,          Binary(Divide), [update(INT), INT] => DIV_INT;
    0xb4 REM_INT_2ADDR            "rem-int/2addr"            F12x,          Binary(Remainder), [update(INT), INT] => REM_INT;
    0xb5 AND_INT_2ADDR            "and-int/2addr"            F12x,          Binary(And), [update(INT), INT] => AND_INT;
    0xb6 OR_INT_2ADDR             "or-int/2addr"             F12x,          Binary(Or), [update(INT), INT] => OR_INT;
    0xb7 XOR_INT_2ADDR            "xor-int/2addr"            F12x,          Binary(Xor), [update(INT), INT] => XOR_INT;
    0xb8 SHL_INT_2ADDR            "shl-int/2addr"            F12x,          Binary(ShiftLeft), [update(INT), INT] => SHL_INT;
    0xb9 SHR_INT_2ADDR            "shr-int/2addr"            F12x,          Binary(ShiftRight), [update(INT), INT] => SHR_INT;
    0xba USHR_INT_2ADDR           "ushr-int/2addr"           F12x,          Binary(UnsignedShiftRight), [update(INT), INT] => USHR_INT;
    0xbb ADD_LONG_2ADDR           "add-long/2addr"           F12x,          Binary(Add), [update(LONG), LONG] => ADD_LONG;
    0xbc SUB_LONG_2ADDR           "sub-long/2addr"           F12x,          Binary(Subtract), [update(LONG), LONG] => SUB_LONG;
    0xbd MUL_LONG_2ADDR           "mul-long/2addr"           F12x,          Binary(Multiply), [update(LONG), LONG] => MUL_LONG;
    0xbe DIV_LONG_2ADDR           "div-long/2addr"           F12x,          Binary(Divide), [update(LONG), LONG] => DIV_LONG;
    0xbf REM_LONG_2ADDR           "rem-long/2addr"           F12x,          Binary(Remainder), [update(LONG), LONG] => REM_LONG;
    0xc0 AND_LONG_2ADDR           "and-long/2addr"           F12x,          Binary(And), [update(LONG), LONG] => AND_LONG;
    0xc1 OR_LONG_2ADDR            "or-long/2addr"            F12x,          Binary(Or), [update(LONG), LONG] => OR_LONG;
    0xc2 XOR_LONG_2ADDR           "xor-long/2addr"           F12x,          Binary(Xor), [update(LONG), LONG] => XOR_LONG;
    0xc3 SHL_LONG_2ADDR           "shl-long/2addr"           F12x,          Binary(ShiftLeft), [update(LONG), INT] => SHL_LONG;
    0xc4 SHR_LONG_2ADDR           "shr-long/2addr"           F12x,          Binary(ShiftRight), [update(LONG), INT] => SHR_LONG;
    0xc5 USHR_LONG_2ADDR          "ushr-long/2addr"          F12x,          Binary(UnsignedShiftRight), [update(LONG), INT] => USHR_LONG;
    0xc6 ADD_FLOAT_2ADDR          "add-float/2addr"          F12x,          Binary(Add), [update(FLOAT), FLOAT] => ADD_FLOAT;
    0xc7 SUB_FLOAT_2ADDR          "sub-float/2addr"          F12x,          Binary(Subtract), [update(FLOAT), FLOAT] => SUB_FLOAT;
    0xc8 MUL_FLOAT_2ADDR          "mul-float/2addr"          F12x,          Binary(Multiply), [update(FLOAT), FLOAT] => MUL_FLOAT;
    0xc9 DIV_FLOAT_2ADDR          "div-float/2addr"          F12x,          Binary(Divide), [update(FLOAT), FLOAT] => DIV_FLOAT;
    0xca REM_FLOAT_2ADDR          "rem-float/2addr"          F12x,          Binary(Remainder), [update(FLOAT), FLOAT] => REM_FLOAT;
    0xcb ADD_DOUBLE_2ADDR         "add-double/2addr"         F12x,          Binary(Add), [update(DOUBLE), DOUBLE] => ADD_DOUBLE;
    0xcc SUB_DOUBLE_2ADDR         "sub-double/2addr"         F12x,          Binary(Subtract), [update(DOUBLE), DOUBLE] => SUB_DOUBLE;
    0xcd MUL_DOUBLE_2ADDR         "mul-double/2addr"         F12x,          Binary(Multiply), [update(DOUBLE), DOUBLE] => MUL_DOUBLE;
    0xce DIV_DOUBLE_2ADDR         "div-double/2addr"         F12x,          Binary(Divide), [update(DOUBLE), DOUBLE] => DIV_DOUBLE;
    0xcf REM_DOUBLE_2ADDR         "rem-double/2addr"         F12x,          Binary(Remainder), [update(DOUBLE), DOUBLE] => REM_DOUBLE;
    0xd0 ADD_INT_LIT16            "add-int/lit16"            F22s,          Binary(Add), [write(INT), INT];
    0xd1 RSUB_INT                 "rsub-int"                 F22s,          Binary(ReverseSubtract), [write(INT), INT];
    0xd2 MUL_INT_LIT16            "mul-int/lit16"            F22s,          Binary(Multiply), [write(INT), INT];
    0xd3 DIV_INT_LIT16            "div-int/lit16"            F22s,          Binary(Divide), [write(INT), INT];
    0xd4 REM_INT_LIT16            "rem-int/lit16"            F22s,          Binary(Remainder), [write(INT), INT];
    0xd5 AND_INT_LIT16            "and-int/lit16"            F22s,          Binary(And), [write(INT), INT];
    0xd6 OR_INT_LIT16             "or-int/lit16"             F22s,          Binary(Or), [write(INT), INT];
    0xd7 XOR_INT_LIT16            "xor-int/lit16"            F22s,          Binary(Xor), [write(INT), INT];
    0xd8 ADD_INT_LIT8             "add-int/lit8"             F22b,          Binary(Add), [write(INT), INT] => ADD_INT_LIT16;
    0xd9 RSUB_INT_LIT8            "rsub-int/lit8"            F22b,          Binary(ReverseSubtract), [write(INT), INT] => RSUB_INT;
    0xda MUL_INT_LIT8             "mul-int/lit8"             F22b,          Binary(Multiply), [write(INT), INT] => MUL_INT_LIT16;
    0xdb DIV_INT_LIT8             "div-int/lit8"             F22b,          Binary(Divide), [write(INT), INT] => DIV_INT_LIT16;
    0xdc REM_INT_LIT8             "rem-int/lit8"             F22b,          Binary(Remainder), [write(INT), INT] => REM_INT_LIT16;
    0xdd AND_INT_LIT8             "and-int/lit8"             F22b,          Binary(And), [write(INT), INT] => AND_INT_LIT16;
    0xde OR_INT_LIT8              "or-int/lit8"              F22b,          Binary(Or), [write(INT), INT] => OR_INT_LIT16;
    0xdf XOR_INT_LIT8             "xor-int/lit8"             F22b,          Binary(Xor), [write(INT), INT] => XOR_INT_LIT16;
    0xe0 SHL_INT_LIT8             "shl-int/lit8"             F22b,          Binary(ShiftLeft), [write(INT), INT];
    0xe1 SHR_INT_LIT8             "shr-int/lit8"             F22b,          Binary(ShiftRight), [write(INT), INT];
    0xe2 USHR_INT_LIT8            "ushr-int/lit8"            F22b,          Binary(UnsignedShiftRight), [write(INT), INT];
    0xfa INVOKE_POLYMORPHIC       "invoke-polymorphic"       F45cc Method,  Invoke(Polymorphic), [];
    0xfb INVOKE_POLYMORPHIC_RANGE "invoke-polymorphic/range" F4rcc Method,  Invoke(Polymorphic), [] => INVOKE_POLYMORPHIC;
    0xfc INVOKE_CUSTOM            "invoke-custom"            F35c CallSite, Invoke(Custom), [];
    0xfd INVOKE_CUSTOM_RANGE      "invoke-custom/range"      F3rc CallSite, Invoke(Custom), [] => INVOKE_CUSTOM;
    0xfe CONST_METHOD_HANDLE      "const-method-handle"      F21c MethodHandle, ConstObject, [write(OBJECT)];
    0xff CONST_METHOD_TYPE        "const-method-type"        F21c Proto,    ConstObject, [write(OBJECT)];
}
