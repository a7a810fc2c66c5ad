"""The nine printed rows of Roye and Smart's Table 1, and their new bus. The paper prints natural logs."""

from math import exp

BUS_LOG_VALUES = [
    [5.516401, 5.960876, 3.807393, 4.094345],
    [4.894587, 4.906755, 3.683933, 3.295837],
    [3.88881, 4.406841, 2.957169, 3.178054],
    [7.877092, 7.662938, 4.887575, 4.430817],
    [5.225369, 6.244167, 4.442651, 3.091042],
    [5.237665, 5.772904, 3.383498, 4.204693],
    [5.801111, 6.551652, 3.86073, 4.553877],
    [5.958923, 6.687582, 4.130947, 4.564348],
    [5.500074, 5.722277, 3.539242, 3.178054],
]
BUS = [
    ["Bus Cost", "Bus Weight", "Schedule", "Design Life"],
    *([exp(value) for value in row] for row in BUS_LOG_VALUES),
]
NEW_BUS = [[exp(5.5), exp(3.8), exp(4.1)]]
BUS_DISTANCES = [0.461, 1.006, 1.660, 2.443, 1.409, 0.509, 1.147, 1.317, 0.984]
