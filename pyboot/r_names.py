"""What to write in Python for R's functions, the parts of its results, and caret's methods."""

_SKLEARN = "scikit-learn's "
_SMF = "statsmodels.formula.api."

# By R's name in snake case. One that is pyboot's own in snake case needs no entry.
FUNCTIONS = {
    "norm_ci": "boot_ci(t0=, var_t0=, type='norm')",
    "freq_array": "boot_array(b)",
    "glm_diag_plots": "glm_diag(fit).plot()",
    "corr": "the expression 'cor(x, y)'",
    "logit": "scipy.special.logit",
    "inv_logit": "scipy.special.expit",
    **dict.fromkeys(["coef", "coefficients"], "fit.coef"),
    **dict.fromkeys(["resid", "residuals"], "fit.residuals"),
    **{name: f"fit.{name}" for name in ("fitted", "vcov", "aic", "bic", "deviance", "nobs")},
    **{name: f"fit.{name}()" for name in ("summary", "confint", "plot")},
    "log_lik": "fit.loglik",
    "predict": "fit.predict(newdata)",
    "update": "fit.update('. ~ . + x')",
    "aov": "anova(lm(formula, data))",
    "lrtest": "anova(small, large)",
    **dict.fromkeys(["vcov_hc", "coeftest"], "fit.summary(vcov='HC3')"),
    "vcov_cl": "fit.summary(cluster='column')",
    "linear_hypothesis": "fit.sm.f_test('x = 0')",
    "hatvalues": "glm_diag(fit).h",
    "cooks_distance": "glm_diag(fit).cook",
    "rstandard": "glm_diag(fit).rd",
    "rstudent": "fit.sm.get_influence()",
    **{name: f"{name}() inside a formula's text" for name in ("poly", "bs", "ns", "factor")},
    "expand_grid": "a dict of lists, as in tune_grid={'k': [1, 3, 5]}",
    "create_resample": "train_control('boot')",
    "create_multi_folds": "train_control('repeatedcv')",
    "create_time_slices": "train_control('timeslice')",
    "pre_process": "train(..., pre_process=['center', 'scale'])",
    "calibrate": "validate(data, fit).plot()",
    "lrm": "glm(formula, data, 'binomial')",
    "ols": "lm(formula, data)",
    "resamples": "compare(...)",
    "post_resample": "sklearn.metrics",
    "var_imp": "sklearn.inspection.permutation_importance",
    "smooth_spline": "train(..., method='smooth.spline')",
    **{name: f"train(..., method={name!r})" for name in ("knn", "lda", "qda")},
    "glm_nb": _SMF + "negativebinomial",
    "rq": _SMF + "quantreg",
    "rlm": _SMF + "rlm",
    "multinom": _SMF + "mnlogit",
    "coxph": _SMF + "phreg",
    "lmer": _SMF + "mixedlm",
    "geeglm": _SMF + "gee",
    "cv_glmnet": _SKLEARN + "ElasticNetCV",
    "regsubsets": _SKLEARN + "SequentialFeatureSelector",
    "prcomp": _SKLEARN + "PCA",
}
# Those whose snake case is another function's.
EXACT_FUNCTIONS = {"Boot": "boot(data, fit, R, f=)", "Anova": "anova_lm(fit.sm, typ=2)"}
# Other packages' functions for a formula's terms.
TERMS = {
    "rcs": "ns(x, k - 1) for a restricted cubic spline with k knots, which it places differently",
    "pol": "poly(x, 2, raw = TRUE)",
    "lsp": "bs(x, knots = , degree = 1)",
    **dict.fromkeys(["s", "lo"], "ns(x, df = 4), or statsmodels' GLMGam for a penalized smooth"),
    "Surv": _SMF + "phreg",
}

# What a part of a result may be here. The first that the result has is the one meant.
ATTRIBUTES = {
    "coefficients": ("coef", "t0"),
    "coef": ("coefficients", "t0", "final_model.coef"),
    "params": ("coef", "t0"),
    "bse": ("se",),
    **dict.fromkeys(["fitted_values", "fittedvalues"], ("fitted",)),
    "resid": ("residuals",),
    "linear_predictors": ("predict()",),
    "log_lik": ("loglik",),
    "llf": ("loglik",),
    "rsquared": ("r_squared",),
    "fstatistic": ("f_statistic", "summary().f_statistic"),
    **{name: (f"summary().{name}",) for name in ("sigma", "adj_r_squared")},
    "pvalues": ("summary().to_frame()",),
    "conf_int": ("confint()",),
    "na_action": ("dropped",),
    "df_resid": ("df_residual",),
    "k": ("K",),
    "r": ("R",),
}

# caret's methods, as scikit-learn's estimators.
_FOREST = "RandomForestRegressor() or RandomForestClassifier()"
_BOOSTING = "HistGradientBoostingRegressor() or HistGradientBoostingClassifier()"
_TREE = "DecisionTreeRegressor() or DecisionTreeClassifier()"
METHODS = {
    **dict.fromkeys(["rf", "ranger", "cforest", "par_rf", "random_forest"], ("ensemble", _FOREST)),
    **dict.fromkeys(["xgb_tree", "xgboost"], ("ensemble", _BOOSTING)),
    "gbm": ("ensemble", "GradientBoostingRegressor() or GradientBoostingClassifier()"),
    "treebag": ("ensemble", "BaggingRegressor() or BaggingClassifier()"),
    "ada": ("ensemble", "AdaBoostClassifier()"),
    **dict.fromkeys(["rpart", "rpart2", "tree", "ctree"], ("tree", _TREE)),
    "glmnet": ("linear_model", "ElasticNet(), or LogisticRegression(solver='saga') for classes"),
    "enet": ("linear_model", "ElasticNet()"),
    "lasso": ("linear_model", "Lasso()"),
    "ridge": ("linear_model", "Ridge()"),
    "rlm": ("linear_model", "HuberRegressor()"),
    "multinom": ("linear_model", "LogisticRegression(C=np.inf)"),
    "pcr": ("pipeline", "make_pipeline(PCA(), LinearRegression())"),
    "pls": ("cross_decomposition", "PLSRegression()"),
    **dict.fromkeys(["svm", "svm_radial"], ("svm", "SVR() or SVC()")),
    "svm_linear": ("svm", "SVR(kernel='linear') or SVC(kernel='linear')"),
    "svm_poly": ("svm", "SVR(kernel='poly') or SVC(kernel='poly')"),
    **dict.fromkeys(["nb", "naive_bayes"], ("naive_bayes", "GaussianNB()")),
    **dict.fromkeys(["nnet", "mlp"], ("neural_network", "MLPRegressor() or MLPClassifier()")),
    "kknn": ("neighbors", "KNeighborsRegressor() or KNeighborsClassifier()"),
}
