"""Timed calls of a Python peer, in the peers' own environment. `joint_inference.py` runs this.

Usage: python joint_peers.py PEER FOLDER. FOLDER holds the problem, and receives the solution. Each line of input
is a setting, and is answered with the seconds.
"""

import sys
import time
from pathlib import Path

import numpy as np


def adelie(x, y, penalties, tolerance, folder):
    import adelie as ad

    weights, scale = None, np.ones(x.shape[1])
    if (folder / "calls.npy").exists():  # its own genotype storage, standardised through the penalty
        calls = np.asfortranarray(np.load(folder / "calls.npy"))
        handler = ad.io.snp_unphased(str(folder / "calls.snpdat"))
        handler.write(calls)
        x, weights = ad.matrix.snp_unphased(handler), calls.std(axis=0, ddof=1)
        scale = weights
    options = {"penalty": weights, "lmda_path": penalties, "tol": tolerance, "early_exit": False, "progress_bar": False}
    return lambda: ad.grpnet(x, ad.glm.gaussian(y), **options).betas.toarray() * scale


def skglm(x, y, penalties, tolerance, folder):
    from skglm import Lasso

    model = Lasso(tol=tolerance, fit_intercept=False, max_iter=500)
    model.path(np.asfortranarray(x[:, :50]), y, penalties[-3:])  # compiles
    return lambda: model.path(x, y, penalties)[1].T


def hidimstat(x, y, penalties, penalty, folder):
    from hidimstat import DesparsifiedLasso
    from sklearn.linear_model import Lasso, LassoCV

    first, nodewise = LassoCV(alphas=penalties[:1], cv=2), Lasso(penalty, fit_intercept=False)
    model = DesparsifiedLasso(estimator=first, model_x=nodewise, preconfigure_model_x_path=False)
    return lambda: model.fit(x, y).importances_


def main():
    peer, folder = sys.argv[1], Path(sys.argv[2])
    x, y, penalties = (np.fromfile(folder / name) for name in ("x", "y", "penalties"))
    for setting in map(float, sys.stdin):
        call, seconds = globals()[peer](x.reshape((len(y), -1), order="F"), y, penalties, setting, folder), []
        while sum(seconds) < 0.3 and len(seconds) < 5:
            start = time.process_time()
            solution = call()
            seconds.append(time.process_time() - start)
        np.ascontiguousarray(solution, float).tofile(folder / "solution")
        print(min(seconds), flush=True)


if __name__ == "__main__":
    main()
