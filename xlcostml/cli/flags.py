"""Translation between command-line flags and worksheet options."""

import re
from collections.abc import Sequence
from pathlib import Path

LIST_FLAGS = ("--drivers", "--methods")
TABLE_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".csv", ".tsv", ".txt")

# Quoted text is user data, so the first alternative matches it to leave it unchanged.
_OPTION_MENTION_PATTERN = re.compile(
    r'"[^"]*"|(?P<cost_hint>the option cost=.* \(on the command line, --cost\))'
    r"|\b(?P<flag>cost|drivers|group|time|weights|exclude)=(?P<value>none\b)?"
    r"|(?:the option )?\b(?P<option>(?:form|rank|estimate|missing|categories|text)=[a-z]*)"
    r"|(?:an option such as )?\b(?P<index_option>rate=0\.02|from=[a-z-]+|(?:column|weighted)=)"
    r"| \(CML_[A-Z]+\)"
)


def expand_list_flags(arguments: Sequence[str]) -> list[str]:
    """Expand `--drivers A B` in `arguments` to `--drivers A --drivers B`. A flag or a file ends a list."""
    expanded: list[str] = []
    flag = None
    for argument in arguments:
        if argument.startswith("--") or Path(argument).suffix.lower() in TABLE_SUFFIXES:
            flag = next((name for name in LIST_FLAGS if argument.partition("=")[0] == name), None)
        elif flag and expanded[-1] != flag:
            expanded.append(flag)
        expanded.append(argument)
    return expanded


def rewrite_options_as_flags(reason: str) -> str:
    """Rewrite the worksheet options that `reason` mentions as the equivalent command-line flags."""

    def rewrite_match(match: re.Match[str]) -> str:
        if match["cost_hint"] or match["flag"]:
            return f"--{match['flag'] or 'cost'}" + (" none" if match["value"] else "")
        if match["option"]:
            return f"--options {match['option']}"
        if match["index_option"]:
            return f"--index-options {match['index_option']}"
        return match[0] if match[0].startswith('"') else ""

    return _OPTION_MENTION_PATTERN.sub(rewrite_match, reason)
