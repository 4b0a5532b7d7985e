"""What a study says about its design space."""

from nas.analysis.report import Report, analyze

__all__ = ["Report", "analyze"]
