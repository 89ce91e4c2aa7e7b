"""A delegate for tests, and ways to read a report."""

import collections

import graft


class Recording(graft.Delegate):
    """Takes the operators whose names hold one of some words, and runs regions as they are."""

    def __init__(self, *words, name="npu", **limits):
        self.words, self.name, self.regions = words, name, []
        vars(self).update(limits)

    def claim(self, node):
        return any(word in str(node.target) for word in self.words) or "not on the list"

    def prepare(self, region):
        self.regions.append(region)
        return region


def get_owned(region):
    """Map the path of each tensor that a region owns to the tensor."""
    nodes = region.graph.find_nodes(op="get_attr")
    return {node.meta["path"]: getattr(region, node.target) for node in nodes}


def get_places(program):
    """Count the ops of each name in each place."""
    places = collections.defaultdict(collections.Counter)
    for module in program.explain().placement["modules"]:
        for op in module["ops"]:
            places[op["place"]][op["name"]] += op["count"]
    return places
