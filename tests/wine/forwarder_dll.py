"""Builds a 64-bit DLL with no code, whose one export forwards to another DLL's (Microsoft's "PE Format")."""

import struct

FILE_ALIGNMENT, SECTION_ADDRESS = 0x200, 0x1000
EXPORT_DIRECTORY_SIZE, OPTIONAL_HEADER_SIZE = 40, 240


def build_forwarder_dll(export_name, target):
    """`target` is "library.function". An export address inside the export section denotes a forwarder."""
    tables_address = SECTION_ADDRESS + EXPORT_DIRECTORY_SIZE
    name_address = tables_address + 10
    target_address = name_address + len(export_name) + 1
    section = (
        # The library's name, ordinal base, address count and name count, then the three tables' addresses.
        struct.pack("<12x7I", name_address, 1, 1, 1, tables_address, tables_address + 4, tables_address + 8)
        + struct.pack("<IIH", target_address, name_address, 0)
        + f"{export_name}\0{target}\0".encode()
    )
    headers = b"".join(
        [
            struct.pack("<2s58xI", b"MZ", 64),
            # x86-64, one section, and the flags of a large-address-aware DLL.
            struct.pack("<4sHH12xHH", b"PE", 0x8664, 1, OPTIONAL_HEADER_SIZE, 0x2022),
            # PE32+, the image base, the alignments, and Windows 6 as system and subsystem version.
            struct.pack("<H22xQIIH6xH6x", 0x20B, 0x1_8000_0000, SECTION_ADDRESS, FILE_ALIGNMENT, 6, 6),
            # The image and header sizes, the console subsystem, ASLR and NX, and 16 data directories.
            struct.pack("<II4xHH36xI", 2 * SECTION_ADDRESS, FILE_ALIGNMENT, 3, 0x140, 16),
            struct.pack("<II120x", SECTION_ADDRESS, len(section)),
            # One section of readable, initialized data.
            struct.pack("<8s4I", b".edata", len(section), SECTION_ADDRESS, FILE_ALIGNMENT, FILE_ALIGNMENT),
            struct.pack("<12xI", 0x4000_0040),
        ]
    )
    return headers.ljust(FILE_ALIGNMENT, b"\0") + section.ljust(FILE_ALIGNMENT, b"\0")
