# cv.glm's K and deltas, each followed by one uniform to show the state left behind.
check <- function(name, data, formula, family, K, cost = function(y, p) mean((y - p)^2)) {
  set.seed(K)
  fit <- eval(bquote(glm(.(as.formula(formula)), .(family), data, epsilon = 1e-13)))
  cv <- cv.glm(data, fit, cost, K)
  answer(name, c(cv$K, cv$delta, runif(1)))
}
for (K in c(2, 7, 60, 150, 392)) check(paste("quadratic", K), Auto, "mpg ~ poly(horsepower, 2) + factor(origin)", "gaussian", K)
check("mae", Auto, "mpg ~ weight", "gaussian", 392, function(y, p) mean(abs(y - p)))
check("spline", Auto, "mpg ~ ns(weight, 3) + poly(year, 2)", "gaussian", 392)
check("no margin", Auto, "mpg ~ poly(weight, 2):year", "gaussian", 7)
check("gamma", Auto, "mpg ~ weight + year", "Gamma", 392)
check("poisson", Auto, "cylinders ~ bs(weight, 5)", "poisson", 8)
check("misclassification", nodal, "r ~ stage + xray + acid", "binomial", 53, function(y, p) mean(abs(y - p) > 0.5))
check("log_loss", nodal, "r ~ stage + xray + acid", "binomial", 53, function(y, p) -mean(y * log(p) + (1 - y) * log(1 - p)))
check("unequal", Weekly, "Direction ~ Lag1 + Lag2", "binomial", 10, function(y, p) mean(3 * y * (p <= 0.55) + (1 - y) * (p > 0.55)))
check("deviance", Auto, "cylinders ~ weight", "poisson", 8, function(y, p) mean(poisson()$dev.resids(y, p, 1)))
