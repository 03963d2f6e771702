"""The release. The engine refuses a package of any other."""

__version__ = "0.1.0"
