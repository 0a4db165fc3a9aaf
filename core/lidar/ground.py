from .points import TICKS

FILTER_MARGIN = 40 * TICKS


def find_ground(points, corner, size, method):
    raise NotImplementedError
