"""The installed Excel add-in: its path, its engine configuration and a smoke test."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from xlcostml.installer.base import run_python
from xlcostml.installer.windows import WindowsSystem

# The DLL itself waits a minute for Python to start.
_TIMEOUT_SECONDS = 240


@dataclass(frozen=True)
class EngineConfig:
    """The interpreter and xlwings DLLs that an add-in starts."""

    python: Path
    dll_directory: Path
    xlwings_version: str

    @property
    def com_cache_directory(self) -> Path:
        """The cache directory that pywin32 uses if it exists."""
        return self.dll_directory / "Lib" / "site-packages" / "win32com" / "gen_py"

    def get_dll_path(self, bits: int) -> Path:
        return self.dll_directory / f"xlwings{bits}-{self.xlwings_version}.dll"

    def find_missing_dlls(self) -> list[Path]:
        """Return the missing DLLs. Excel loads the one for its bitness; both use the 64-bit Python."""
        return [self.get_dll_path(bits) for bits in (64, 32) if not self.get_dll_path(bits).exists()]


def get_addin_path(system: WindowsSystem) -> Path:
    return system.app_data_directory / "Microsoft" / "Excel" / "XLSTART" / "xlcostml.xlam"


def read_engine_config(system: WindowsSystem) -> EngineConfig | None:
    """Read the configuration of the add-in on `system`. Return None if it is missing or damaged."""
    try:
        with zipfile.ZipFile(get_addin_path(system)) as addin:
            root = ElementTree.fromstring(addin.read("docProps/custom.xml"))
        properties = {entry.get("name"): "".join(entry.itertext()).strip() for entry in root}
        return EngineConfig(Path(properties["Python"]), Path(properties["DllFolder"]), properties["Xlwings"])
    except (FileNotFoundError, zipfile.BadZipFile, zlib.error, KeyError, ElementTree.ParseError):
        return None


def run_smoke_test(engine: EngineConfig) -> str:
    """Compute one estimate through the DLL and COM server of `engine`, and describe the result."""
    return run_python(
        engine.python.with_name("python.exe"),
        *("-m", "xlcostml.installer.com_client", engine.get_dll_path(64), engine.python),
        failure_message="A live call through xlwings failed.",
        timeout_seconds=_TIMEOUT_SECONDS,
    )
