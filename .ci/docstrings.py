"""Let the API page show the docstrings that a class builds on import, as the forests do."""

import griffe


class BuiltDocstrings(griffe.Extension):
    def on_class_members(self, *, cls, **_):
        if "__doc__" in cls.members:
            cls.docstring = griffe.Docstring(griffe.dynamic_import(cls.path).__doc__, parent=cls)
