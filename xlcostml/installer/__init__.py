"""Install, upgrade, diagnose and remove the add-in.

install_addin.py imports this package on a bare Python, so module-level imports use the standard library only.
"""
