"""How well found changes match true or annotated ones."""

import numpy as np


def stretches(positions, length):
    """For each row, the number of its stretch."""
    return np.searchsorted(sorted(positions), np.arange(length), side="right")


def overlaps(true, found, length):
    table = np.zeros((len(true) + 1, len(found) + 1))
    np.add.at(table, (stretches(true, length), stretches(found, length)), 1)
    return table


def adjusted_rand(true, found, length):
    table = overlaps(true, found, length)
    both, first, second = ((n * (n - 1) / 2).sum() for n in (table, table.sum(axis=1), table.sum(axis=0)))
    chance = first * second / (length * (length - 1) / 2)
    return (both - chance) / ((first + second) / 2 - chance)


def covering(annotations, found, length):
    """Each true stretch's best Jaccard overlap, weighted by its length, and averaged over annotators."""
    scores = []
    for marks in annotations:
        table = overlaps(marks, found, length)
        sizes = table.sum(axis=1)
        jaccard = table / np.maximum(sizes[:, None] + table.sum(axis=0) - table, 1)
        scores.append(sizes @ jaccard.max(axis=1) / length)
    return np.mean(scores)


def f1(annotations, found, margin=5):
    found, annotations = {0, *found}, [{0, *marks} for marks in annotations]

    def matches(marks):
        free = set(found)
        for mark in sorted(marks):
            if near := [position for position in free if abs(position - mark) <= margin]:
                free.remove(min(near, key=lambda position: abs(position - mark)))
        return len(found) - len(free)

    precision = matches(set().union(*annotations)) / len(found)
    recall = np.mean([matches(marks) / len(marks) for marks in annotations])
    return 2 * precision * recall / (precision + recall)
