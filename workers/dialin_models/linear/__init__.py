"""Linear models. With m rows, each minimizes

    J(θ) = mean loss + λ/m · [(1 − r)/2 · Σθⱼ² + r · Σ|θⱼ|]

where the loss is (h(x) − y)²/2 or the log loss, r is `l1_ratio`, and the intercept is not penalized.
"""
