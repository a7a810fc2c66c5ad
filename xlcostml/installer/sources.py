"""Package sources for a new environment: the project and the package index, or an offline bundle."""

import shutil
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

from xlcostml.installer.base import InstallError, MessageCallback, run_python

PINS_FILE_NAME = "requirements-pinned.txt"
# Only a bundle has this file. It names the Python and the system that the bundle's wheels are for.
PLATFORM_FILE_NAME = "made-for.txt"
CURRENT_PLATFORM = (
    f"Python {sys.version_info.major}.{sys.version_info.minor} on {sys.platform}, "
    + (sysconfig.get_platform().rpartition("-")[2])
)

_PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check", "--no-input", "--no-cache-dir")
_PINNED_WHEEL_FLAGS = ("--no-deps", "--only-binary", ":all:")
_INSTALL = (*_PIP, "install", "--no-user", "--no-compile", "--no-warn-script-location")
_DOWNLOAD_FAILURE = (
    f"The libraries for {CURRENT_PLATFORM} could not be downloaded. Without a network, run "
    "`python install_addin.py --bundle` on a connected computer and copy the directory that it creates."
)


def require_supported_python(source: Path) -> None:
    """Raise InstallError if the current interpreter cannot run the packages in `source`."""
    if sys.maxsize < 2**32:
        raise InstallError("This Python is 32-bit. Use a 64-bit one: it serves 32-bit Excel too.")
    if "windowsapps" in sys.base_prefix.lower():
        raise InstallError(
            "This Python is from the Microsoft Store, and Windows hides the files that it writes from other "
            "programs. Use the one from python.org, which installs without admin rights."
        )
    platform_file = source / PLATFORM_FILE_NAME
    if (
        platform_file.exists()
        and (bundle_platform := platform_file.read_text(encoding="utf-8").strip()) != CURRENT_PLATFORM
    ):
        raise InstallError(
            f"This bundle was made for {bundle_platform}, and this is {CURRENT_PLATFORM}. Run it with that "
            "Python, or make it again with this one."
        )


def make_environment(directory: Path) -> Path:
    """Create an empty virtual environment in `directory`, and return its interpreter."""
    failure = f"Python could not make an environment in {directory}. --folder selects another directory."
    run_python(Path(sys.executable), "-m", "venv", directory, failure_message=failure)
    return directory / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def install_packages(python: Path, source: Path) -> None:
    """Install the pinned libraries and xlcostml from `source` into the environment of `python`."""
    if (source / PLATFORM_FILE_NAME).exists():
        offline_flags = ("--isolated", "--no-index", "--find-links", (source / "wheels").as_uri())
        requirements = (*_PINNED_WHEEL_FLAGS, "-r", source / PINS_FILE_NAME, "xlcostml")
        run_python(
            python,
            *_INSTALL,
            *offline_flags,
            *requirements,
            failure_message=f"The bundle in {source} did not install.",
        )
    else:
        run_python(
            python,
            *_INSTALL,
            *_PINNED_WHEEL_FLAGS,
            "-r",
            source / PINS_FILE_NAME,
            failure_message=_DOWNLOAD_FAILURE,
        )
        run_python(python, *_INSTALL, "--no-deps", source, failure_message="xlcostml could not be built.")


def make_bundle(source: Path, bundle: Path, print_message: MessageCallback) -> None:
    """Create the offline install directory `bundle` from `source`. A failure leaves no partial bundle."""
    if (source / PLATFORM_FILE_NAME).exists():
        raise InstallError("This is a bundle already: copy the directory.")
    require_supported_python(source)
    bundle = bundle.resolve()
    if bundle.exists():
        raise InstallError(f"{bundle} exists already. Remove it, or name another directory after --bundle.")
    print_message(f"Fetching the libraries for {CURRENT_PLATFORM}...")
    bundle.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=bundle.parent, ignore_cleanup_errors=True) as temporary_directory:
        python = make_environment(Path(temporary_directory, "tools"))
        staging_directory = Path(temporary_directory, "staging")
        wheels = staging_directory / "wheels"
        run_python(
            python,
            *_PIP,
            "download",
            *_PINNED_WHEEL_FLAGS,
            "-r",
            source / PINS_FILE_NAME,
            "-d",
            wheels,
            failure_message=_DOWNLOAD_FAILURE,
        )
        build = ("wheel", "--no-deps", source, "-w", wheels)
        run_python(python, *_PIP, *build, failure_message="xlcostml could not be built.")
        # install_addin.py imports the package from its own directory.
        with zipfile.ZipFile(next(wheels.glob("xlcostml-*.whl"))) as wheel:
            wheel.extractall(
                staging_directory, [name for name in wheel.namelist() if name.startswith("xlcostml/")]
            )
        for name in ("install_addin.py", PINS_FILE_NAME, "LICENSE"):
            shutil.copyfile(source / name, staging_directory / name)
        (staging_directory / PLATFORM_FILE_NAME).write_text(f"{CURRENT_PLATFORM}\n", encoding="utf-8")
        # On Windows a move would keep the temporary directory's private permissions.
        try:
            shutil.copytree(staging_directory, bundle)
        except OSError:
            shutil.rmtree(bundle, ignore_errors=True)
            raise
    print_message(
        f"Made {bundle}. Copy it to a computer with {CURRENT_PLATFORM}, and run: python install_addin.py"
    )
