"""Converts Python values to Arrow columns, and widens a column's type when its values have several.

Any two types have a common type: a wider number, a list or struct of common types, or else a string.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from typing import Any

import pyarrow as pa

from .. import _native

PRIMITIVE_TYPES = {
    type(None): pa.null(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
}
TEXT_CLASSES = (str, _native.Class, _native.Field, _native.Method, _native.Instruction)
SEQUENCE_CLASSES = (list, tuple, set, frozenset)
INT64_RANGE = range(-(2**63), 2**63)
INT64_DIGITS = 19
DECIMAL128_DIGITS = 38
DECIMAL256_DIGITS = 76


def build_column(values: list[Any]) -> pa.Array:
    """Returns `values` as an array of their common type. Raises if Arrow has no type for one of them."""
    classes = set(map(type, values)) - {type(None)}
    # Arrow's own inference silently coerces mixed classes, such as a datetime after a date.
    if len(classes) <= 1 and classes <= PRIMITIVE_TYPES.keys():
        with suppress(OverflowError, UnicodeError):
            return pa.array(values)
    return _convert_values(values, _infer_common_type(values))


def unify_schemas(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Returns a schema with every column of `schemas`, each with the common type of its occurrences."""
    return pa.schema(_unify_fields(field for schema in schemas for field in schema))


def cast_table(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Returns `rows` with `schema`, which must be a result of `unify_schemas` for their own schema."""
    if rows.schema == schema:
        return rows
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table(
        [_cast_column(columns.get(field.name, pa.nulls(len(rows))), field.type) for field in schema],
        schema=schema,
    )


def _cast_column(column: pa.Array | pa.ChunkedArray, target: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if column.type == target:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), target)
    try:
        values = column.to_pylist()
    except (OverflowError, ValueError):  # Python cannot represent every timestamp.
        return column.cast(target, safe=False)
    return _convert_values(values, target)


def _infer_common_type(values: Iterable[Any]) -> pa.DataType:
    return reduce(_unify_types, dict.fromkeys(map(_infer_type, values)), pa.null())


def _infer_type(value: Any) -> pa.DataType:
    if isinstance(value, int) and int(value) not in INT64_RANGE:
        value = Decimal(value)
    if type(value) in PRIMITIVE_TYPES:
        return PRIMITIVE_TYPES[type(value)]
    if isinstance(value, TEXT_CLASSES):
        return pa.string()
    if isinstance(value, Decimal):
        _, digits, exponent = value.as_tuple()
        if isinstance(exponent, str):  # NaN or an infinity.
            return pa.string()
        return _select_decimal_type(max(len(digits) + exponent, 1), max(-exponent, 0))
    if isinstance(value, SEQUENCE_CLASSES):
        return pa.list_(_infer_common_type(value))
    if isinstance(value, Mapping):
        fields = [pa.field(_format_text(key), _infer_type(item)) for key, item in value.items()]
        # Parquet has no struct without fields.
        return pa.struct(_unify_fields(fields)) if fields else pa.null()
    if _is_numpy_value(value):
        return _infer_type(value.tolist())
    return pa.array([value]).type


def _is_numpy_value(value: Any) -> bool:
    """Returns true for a NumPy number or array of numbers. NumPy is not a dependency."""
    return type(value).__module__ == "numpy" and getattr(value.dtype, "kind", "") in set("biuf")


def _select_decimal_type(integer_digits: int, scale: int) -> pa.DataType:
    precision = integer_digits + scale
    if precision > DECIMAL256_DIGITS:
        return pa.string()
    return (pa.decimal128 if precision <= DECIMAL128_DIGITS else pa.decimal256)(precision, scale)


def _unify_fields(fields: Iterable[pa.Field]) -> list[tuple[str, pa.DataType]]:
    types: dict[str, pa.DataType] = {}
    for field in fields:
        types[field.name] = _unify_types(types.get(field.name, pa.null()), field.type)
    return list(types.items())


def _unify_types(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    pair = (first, second)
    if all(map(pa.types.is_list, pair)):
        return pa.list_(_unify_types(first.value_type, second.value_type))
    if all(map(pa.types.is_struct, pair)):
        return pa.struct(_unify_fields([*first, *second]))
    if all(
        pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_floating(kind) for kind in pair
    ):
        return _unify_number_types(pair)
    if all(map(pa.types.is_timestamp, pair)) and first.tz and second.tz:
        return pa.timestamp("us", "UTC")
    return pa.string()


def _unify_number_types(pair: tuple[pa.DataType, pa.DataType]) -> pa.DataType:
    if any(map(pa.types.is_floating, pair)):
        return pa.float64()
    if not any(pa.types.is_decimal(kind) or kind == pa.uint64() for kind in pair):
        return pa.int64()
    integer_digits, scales = zip(*map(_count_digits, pair), strict=True)
    return _select_decimal_type(max(integer_digits), max(scales))


def _count_digits(number_type: pa.DataType) -> tuple[int, int]:
    """Returns the maximum number of digits before and after the decimal point."""
    if pa.types.is_decimal(number_type):
        return number_type.precision - number_type.scale, number_type.scale
    return INT64_DIGITS + (number_type == pa.uint64()), 0


def _convert_values(values: list[Any], target: pa.DataType) -> pa.Array:
    return pa.array([_convert_value(value, target) for value in values], target)


def _convert_value(value: Any, target: pa.DataType) -> Any:
    if value is None or pa.types.is_null(target):
        return None
    if _is_numpy_value(value):
        value = value.tolist()
    if pa.types.is_string(target):
        return _format_text(value)
    if pa.types.is_struct(target):
        items = {_format_text(key): item for key, item in value.items()}
        return {field.name: _convert_value(items.get(field.name), field.type) for field in target}
    if isinstance(value, Mapping):  # It is empty, so its inferred type was null.
        return None
    if pa.types.is_list(target):
        return [_convert_value(item, target.value_type) for item in value]
    if pa.types.is_floating(target):
        return float(value)
    return Decimal(value) if pa.types.is_decimal(target) else value


def _format_text(value: Any) -> str:
    """Formats a container as JSON. Escapes lone surrogates, which Parquet cannot store, and invalid UTF-8."""
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, (*SEQUENCE_CLASSES, Mapping)):
        value = json.dumps(_convert_to_json(value), ensure_ascii=False)
    return str(value).encode(errors="backslashreplace").decode()


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, SEQUENCE_CLASSES):
        return list(map(_convert_to_json, value))
    if isinstance(value, Mapping):
        return {_format_text(key): _convert_to_json(item) for key, item in value.items()}
    return value if isinstance(value, int | float | None) else _format_text(value)
