"""Independent versions of the published estimators. Writes a case, and each one's answer to it."""

import os

import numpy as np
from scipy import optimize, special
from sklearn.svm import NuSVR

GENES, TYPES, SAMPLES = 150, 4, 5


def write(path, values, row, column):
    with open(path, "w") as file:
        print("name", *(f"{column}{j}" for j in range(values.shape[1])), sep="\t", file=file)
        for i, numbers in enumerate(values):
            print(f"{row}{i}", *(repr(float(x)) for x in numbers), sep="\t", file=file)


def shares(x):
    return np.maximum(x, 0) / np.maximum(x, 0).sum()


def weighted_nnls(x, y, weights):
    root = np.sqrt(weights)
    return optimize.nnls(x * root[:, None], y * root)[0]


def huber(x, y):
    """The minimiser of Huber's loss at the scale that its own residuals give."""
    x = np.c_[x, np.ones(len(y))]
    fit = np.linalg.lstsq(x, y, rcond=None)[0]
    for _ in range(100):
        limit = 1.345 * np.median(np.abs(y - x @ fit)) / 0.6745
        fit = optimize.least_squares(lambda b: y - x @ b, fit, loss="huber", f_scale=limit).x
    return shares(fit[:-1])


def svr(x, y):
    x = (x - x.mean()) / x.std(ddof=1)
    y = (y - y.mean()) / y.std(ddof=1)
    models = [NuSVR(nu=nu, kernel="linear", tol=1e-7).fit(x, y) for nu in (0.25, 0.5, 0.75)]
    return min((shares(m.coef_[0]) for m in models), key=lambda p: np.sum((x @ p - y) ** 2))


def music(x, variance, y):
    x, variance, y = x[y > 0], variance[y > 0], 100 * y[y > 0] / y.sum()
    fits = [optimize.nnls(x, y)[0]]
    while len(fits) < 3 or np.abs(shares(fits[-1]) - shares(fits[-2])).sum() >= 0.01:
        spread = 1e-4 + (y - x @ fits[-1]) ** 2 + variance @ fits[-1] ** 2
        fits.append(weighted_nnls(x, y, 1 / spread))
    return shares(fits[-1])


def dwls(x, y, cap):
    fit = optimize.nnls(x, y)[0]
    for _ in range(200):
        weights = (x @ fit) ** -2
        fit = (4 * fit + weighted_nnls(x, y, np.minimum(weights / weights.min(), cap))) / 5
    return shares(fit)


def poisson_lognormal(x, y):
    """Maximises the likelihood over the mix and the deviation, integrating on a fine grid."""
    grid = np.linspace(-7, 7, 1401)

    def loss(parameters):
        rates = np.log(x @ np.exp(parameters[:-1]))[:, None] + np.exp(parameters[-1]) * grid
        terms = y[:, None] * rates - np.exp(rates) - special.gammaln(y + 1)[:, None]
        return -special.logsumexp(terms - grid**2 / 2, axis=1).sum()

    start = np.append(np.full(TYPES, np.log(y.sum() / x.sum())), -1)
    return shares(np.exp(optimize.minimize(loss, start, method="BFGS").x[:-1]))


def main():
    random = np.random.default_rng(3)
    x = np.exp(random.normal(2, 0.7, (GENES, 1)) + random.normal(0, 1, (GENES, TYPES)))
    variance = (x * random.uniform(0.1, 0.6, x.shape)) ** 2
    mixes = random.dirichlet(np.full(TYPES, 6), SAMPLES)
    bulk = random.poisson(x @ mixes.T * np.exp(random.normal(0, 0.3, (GENES, SAMPLES))))
    write("bulk.tsv", bulk, "g", "s")
    os.mkdir("plain")
    write("plain/signature.tsv", x, "g", "t")
    write("plain/variance.tsv", variance, "g", "t")
    methods = {"robust": huber, "svr": svr, "poisson": poisson_lognormal,
               "music": lambda x, y: music(x, variance, y)}
    for name, method in methods.items():
        write(f"{name}.tsv", np.array([method(x, y) for y in bulk.T.astype(float)]), "s", "t")
    for power in range(14):
        write(f"dwls{power}.tsv", np.array([dwls(x, y, 2**power) for y in bulk.T]), "s", "t")


main()
