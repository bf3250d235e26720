"""Fails if modules import each other in a circle, counting imports inside functions and for types."""

from graphlib import TopologicalSorter

import grimp

graph = grimp.build_graph("meanmap", cache_dir=None)
# The package itself only lists the public names.
modules = graph.modules - {"meanmap"}
TopologicalSorter(
    {each: graph.find_modules_directly_imported_by(each) & modules for each in modules}
).prepare()
print(f"No import circle among {len(modules)} modules.")
