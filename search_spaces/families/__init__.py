"""One file per family. Every `Architecture` subclass here is found by its `name_of_family`."""
