"""The release. The engine refuses a package of any other."""

__version__ = "0.2.0"
