"""Checks of security policies that block the add-in. The remedies say what to request from IT."""

from collections.abc import Iterator

from xlcostml.installer.base import Finding
from xlcostml.installer.windows import WindowsSystem

_DEFENDER_RULES = {
    "d4f940ab-401b-4efc-aadc-ad5f3c50688a": "stops Office from starting Python",
    "92e97fa1-2edf-4476-bdd6-9dd0b4dddc7b": "stops macros that call Windows, as the add-in's do",
}
_BLOCK, _WARN = "1", "6"
_TRUST_CENTER_HINT = (
    "Change that in Excel under File > Options > Trust Center, or ask IT if it is greyed out."
)


def check_defender_rules(system: WindowsSystem) -> Iterator[Finding]:
    """Yield a finding for each Defender attack-surface rule on `system` that blocks the add-in."""
    rules = r"Microsoft\Windows Defender\Windows Defender Exploit Guard\ASR\Rules"
    # Intune keeps its rules in one text: rule=state|rule=state.
    managed = system.read_registry(r"HKLM\Software\Policies\Microsoft\Windows Defender\Policy Manager").get(
        "asrrules"
    )
    states = {
        **system.read_registry(rf"HKLM\Software\{rules}"),
        **dict(entry.partition("=")[::2] for entry in str(managed or "").lower().split("|")),
        **system.read_registry(rf"HKLM\Software\Policies\{rules}"),
    }
    active_rules = [rule for rule in _DEFENDER_RULES if str(states.get(rule)) in (_BLOCK, _WARN)]
    for rule in active_rules:
        yield Finding(
            f"Defender's rule {rule.upper()} is on. Without an exclusion, it {_DEFENDER_RULES[rule]}.",
            "Ask IT to exclude the add-in and its Python from the rule, or use LibreOffice Calc: --for calc.",
        )
    if not active_rules:
        yield Finding("No Defender rule that this user can read stops the add-in.")


def check_macro_settings(system: WindowsSystem) -> Iterator[Finding]:
    """Yield a finding for each Office macro setting on `system` that blocks the add-in."""
    findings = []
    if _read_office_setting(system, "Common", "VbaOff"):
        findings.append(
            Finding("VBA is turned off for Office.", "Ask IT, or use LibreOffice Calc: --for calc.")
        )
    if _read_office_setting(system, r"Excel\Security", "DisableAllAddins"):
        findings.append(Finding("Excel is set to disable all add-ins.", _TRUST_CENTER_HINT))
    if _read_office_setting(system, r"Excel\Security", "RequireAddinSig"):
        findings.append(
            Finding("Excel requires signed add-ins, and this one is not signed.", _TRUST_CENTER_HINT)
        )
    # XLSTART is a trusted location, where the macro setting does not apply, unless those are turned off.
    locations = r"Excel\Security\Trusted Locations"
    ignores_user_locations = (
        _read_office_setting(system, r"Common\Security\Trusted Locations", "Allow User Locations") == 0
    )
    if _read_office_setting(system, locations, "AllLocationsDisabled") or ignores_user_locations:
        # 1 runs every macro, 2 asks, 3 runs signed ones only, and 4 runs none.
        level = _read_office_setting(system, r"Excel\Security", "VbaWarnings") or 2
        if level != 1:
            outcome = "asks before it runs" if level == 2 else "will not run"
            text = (
                f"Trusted locations are restricted, so unless IT lists XLSTART, Excel {outcome} the add-in."
            )
            findings.append(Finding(text, _TRUST_CENTER_HINT, is_certain=level != 2))
    yield from findings or [Finding("No macro setting stops the add-in.")]


def _read_office_setting(system: WindowsSystem, key: str, name: str) -> object:
    """Read value `name` of Office `key`; policies take precedence. Office 2016 and later is 16.0."""
    roots = (r"HKLM\Software\Policies", r"HKCU\Software\Policies", r"HKCU\Software", r"HKLM\Software")
    values = (
        system.read_registry(rf"{root}\Microsoft\Office\16.0\{key}").get(name.lower()) for root in roots
    )
    return next((value for value in values if value is not None), None)
