"""A COM call with the very types that VBA sends and gets. pywin32 cannot send an error value."""

import ctypes
from ctypes import byref, c_double, c_int, c_long, c_short, c_uint, c_ushort, c_void_p, c_wchar_p
from datetime import datetime, timedelta

EMPTY, LONG, DOUBLE, DATE, STRING, ERROR, BOOLEAN, VARIANT, ARRAY = 0, 3, 5, 7, 8, 10, 11, 12, 0x2000
IDS_OF_NAMES, INVOKE, METHOD = 5, 6, 1
NO_INTERFACE = bytes(16)

automation = ctypes.WinDLL("oleaut32")
automation.SysAllocString.restype = automation.SafeArrayCreate.restype = c_void_p


class Content(ctypes.Union):
    _fields_ = (("long", c_long), ("double", c_double), ("boolean", c_short), ("pointer", c_void_p))


class Variant(ctypes.Structure):
    _anonymous_ = ("content",)
    _fields_ = (("kind", c_ushort), ("reserved", c_ushort * 3), ("content", Content), ("record", c_void_p))


class Parameters(ctypes.Structure):
    _fields_ = (("values", c_void_p), ("names", c_void_p), ("count", c_uint), ("named_count", c_uint))


def invoke_member(dispatch, name, *arguments):
    """Raises OSError if COM reports a failure."""
    table = ctypes.cast(dispatch, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]

    def call_vtable(index, *parameters_passed):
        ctypes.WINFUNCTYPE(ctypes.HRESULT, *[c_void_p] * (len(parameters_passed) + 1))(table[index])(
            dispatch, *parameters_passed
        )

    member, result = c_int(), Variant()
    call_vtable(IDS_OF_NAMES, NO_INTERFACE, byref(c_wchar_p(name)), 1, 0, byref(member))
    values = (Variant * len(arguments))(*map(pack_variant, reversed(arguments)))
    parameters = Parameters(ctypes.addressof(values), None, len(values), 0)
    exception = ctypes.create_string_buffer(64)
    call_vtable(
        INVOKE,
        member.value,
        NO_INTERFACE,
        0,
        METHOD,
        byref(parameters),
        byref(result),
        exception,
        byref(c_uint()),
    )
    return unpack_variant(result)


def pack_variant(value):
    match value:
        case None:
            return Variant(EMPTY)
        case bool():
            return Variant(BOOLEAN, boolean=-value)
        case int():
            # The harness spells an error value as its HRESULT.
            return Variant(ERROR if value < -(2**30) else LONG, long=value)
        case float():
            return Variant(DOUBLE, double=value)
        case str():
            return Variant(STRING, pointer=automation.SysAllocString(c_wchar_p(value)))
        case {"date": text}:
            elapsed = datetime.fromisoformat(text).replace(tzinfo=None) - datetime(1899, 12, 30)
            return Variant(DATE, double=elapsed / timedelta(days=1))
    is_range = value and all(isinstance(row, list) and len(row) == len(value[0]) for row in value)
    if is_range:
        bounds = (len(value), 1, len(value[0]), 1)
        items = {
            (row_index, column_index): cell
            for row_index, row in enumerate(value, 1)
            for column_index, cell in enumerate(row, 1)
        }
    else:
        bounds, items = (len(value), 0), {(index,): item for index, item in enumerate(value)}
    array = c_void_p(automation.SafeArrayCreate(VARIANT, len(bounds) // 2, make_long_array(*bounds)))
    for indexes, item in items.items():
        element = pack_variant(item)
        assert not automation.SafeArrayPutElement(array, make_long_array(*indexes), byref(element))
        automation.VariantClear(byref(element))
    return Variant(ARRAY | VARIANT, pointer=array)


def unpack_variant(variant):
    """A reply must be a flat list, counted from 0, of the four types that CmlBridge.bas expects."""
    if variant.kind != ARRAY | VARIANT:
        if variant.kind == STRING:
            return ctypes.wstring_at(variant.pointer) if variant.pointer else ""
        return {LONG: variant.long, DOUBLE: variant.double, BOOLEAN: bool(variant.boolean)}[variant.kind]
    array, last = c_void_p(variant.pointer), c_long()
    assert automation.SafeArrayGetDim(array) == 1
    automation.SafeArrayGetUBound(array, 1, byref(last))
    items = [Variant() for _ in range(last.value + 1)]
    for index, item in enumerate(items):
        assert not automation.SafeArrayGetElement(array, make_long_array(index), byref(item))
    return list(map(unpack_variant, items))


def make_long_array(*numbers):
    return (c_long * len(numbers))(*numbers)
