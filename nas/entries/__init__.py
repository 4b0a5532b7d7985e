"""Zoo entries as files: reading, checking and running them needs no torch. `nas.zoo` makes them."""

from nas.entries.folder import Entry, find_entry, list_entries
from nas.entries.manifest import Manifest

__all__ = ["Entry", "Manifest", "find_entry", "list_entries"]
