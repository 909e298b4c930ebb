# Replicates of every scheme, each followed by one uniform to show the state left behind.
trace <- function(name, seed, b) {
  set.seed(seed)
  t <- b$t
  answer(name, c(b$t0, t[1, ], t[nrow(t) %/% 2 + 1, ], t[nrow(t), ], colMeans(t), runif(1)))
}
# It depends on the order of the positions too.
tilted <- function(d, i) c(mean(d$g[i]), sum(d$g[i] * seq_along(i)))
lonely <- c(3, rep(c(2, 1), 40))
centred <- gravity$g - mean(gravity$g)

for (R in c(20, 31)) for (sim in c("ordinary", "balanced", "permutation", "antithetic")) {
  trace(paste(sim, R, "none"), R, boot(gravity, tilted, R, sim = sim, L = centred))
  if (sim == "antithetic") next  # R's mirrors are NA beyond the first stratum
  trace(paste(sim, R, "series"), R, boot(gravity, tilted, R, sim = sim, strata = gravity$series))
  trace(paste(sim, R, "lonely"), R, boot(gravity, tilted, R, sim = sim, strata = lonely))
}
trace("simple", 1, boot(gravity, tilted, 20, simple = TRUE))
trace("simple strata", 1, boot(gravity, tilted, 20, simple = TRUE, strata = gravity$series))
noisy <- function(d, i) mean(d$g[i]) + rnorm(1)
trace("draws", 1, boot(gravity, noisy, 20))
trace("simple draws", 1, boot(gravity, noisy, 20, simple = TRUE))
trace("frequencies", 2, boot(gravity, function(d, f) sum(d$g * f), 20, stype = "f", strata = gravity$series))
# With unequal strata R's own stype = "w" divides by the wrong strata's sizes.
sizes <- tabulate(gravity$series)[gravity$series]
trace("weights", 2, boot(gravity, function(d, f) sum(d$g * f / sizes), 20, stype = "f", strata = gravity$series))
trace("parametric", 3, boot(aircondit$hours, function(x) mean(x) + runif(1), 20, sim = "parametric",
                            ran.gen = function(x, m) rexp(length(x), 1 / m), mle = 100))
trace("shuffled predictor", 4, boot(Auto, function(d, i) coef(lm(d$mpg ~ d$weight[i] + d$year)), 20, sim = "permutation"))
trace("shuffled response", 4, boot(nodal, function(d, i) coef(glm(d$r[i] ~ d$acid + d$aged, binomial, epsilon = 1e-13)), 20, sim = "permutation"))
trace("shuffled expression", 4, boot(Auto, function(d, i) c(cor(d$mpg, d$year[i]), median(d$mpg[d$year[i] > 75])), 20, sim = "permutation", strata = Auto$origin))
trace("censored", 5, censboot(aml, function(d) sum(d$time) / sum(d$cens), 20))
trace("censored strata", 5, censboot(aml[c(1:23 * 5) %% 23 + 1, ], function(d) sum(d$time * seq_along(d$time)), 20, strata = aml$group[c(1:23 * 5) %% 23 + 1]))

for (family in c("gaussian", "poisson")) {
  fit <- glm(cylinders ~ weight, family, Auto, epsilon = 1e-13)
  set.seed(6)
  y <- as.matrix(simulate(if (family == "gaussian") lm(cylinders ~ weight, Auto) else fit, 5))
  answer(paste("simulated", family), t(apply(y, 2, function(y) coef(glm(y ~ Auto$weight, family, epsilon = 1e-13)))))
}

x <- Weekly$Today[1:101]
lagged <- function(x) c(mean(x), sum(x * seq_along(x)))
trace("fixed", 7, tsboot(x, lagged, 20, l = 7, sim = "fixed"))
trace("fixed open", 7, tsboot(x, lagged, 20, l = 7, sim = "fixed", endcorr = FALSE))
trace("fixed longer", 7, tsboot(x, lagged, 20, l = 10, sim = "fixed", n.sim = 250))
trace("geom", 7, tsboot(x, lagged, 20, l = 6.5, sim = "geom"))
trace("geom shorter", 7, tsboot(x, lagged, 20, l = 30, sim = "geom", n.sim = 40))
trace("model", 7, tsboot(x, lagged, 20, ran.gen = function(x, n, a) cumsum(rnorm(n)) * a, ran.args = 2))
trace("blackened", 7, tsboot(x, lagged, 20, l = 5, sim = "fixed", ran.gen = function(x, n, a) x + rnorm(n) * a, ran.args = 2))
trace("series draws", 7, tsboot(x, function(x) mean(x) + rnorm(1), 20, l = 5, sim = "fixed"))

expressions <- c(
  "c(mean(mpg), sum(mpg), var(mpg), sd(mpg), min(mpg), max(mpg), median(mpg), IQR(mpg))",
  "c(cov(mpg, weight), cor(mpg, weight), var(mpg, year), weighted.mean(mpg, weight))",
  "quantile(acceleration, c(0, 0.1, 0.33, 0.999, 1))",
  "quantile(mpg)",
  "mean((mpg - mean(mpg))^3) / sd(mpg)^3",
  "median(abs(mpg - median(mpg)))",
  "mean(mpg[weight > median(weight)]) - mean(mpg[weight <= median(weight)])",
  "c(median(mpg[origin == 2]), length(mpg[origin == 2]), max(weight[year < 72 & cylinders == 4]))",
  "quantile(mpg[horsepower > quantile(horsepower, 0.8)], 0.3)",
  "cor(mpg[origin != 1], log(weight[origin != 1]))",
  "c(mean(mpg, trim = 0.1), mean(mpg - mean(year), 0.25))",
  "max(mean(mpg), mean(acceleration) * 1.5) - min(c(sd(mpg), 7.8))",
  "mean(c(mean(mpg), median(mpg))) + sum(mpg, year) / length(mpg)",
  "c(a = mean(ifelse(origin %in% c(2, 3), 1, 0)), sqrt(var(mpg)), b = -2^2 * mean(year %% 2))",
  "mean(name == 'ford pinto') + mean(year > mean(year))",
  "exp(c(mean(log(mpg)), sd(log(mpg))))",
  "mean(mpg[origin == 1][year[origin == 1] > 75])",
  "c(mean(c(mpg, year)), median(c(mpg, 0, mean(year))), sd(log(c(mpg[origin == 2], weight))), length(c(mpg, year)))",
  "c(max(mpg[weight > 5000], 0), range(mpg, year), quantile(mpg, 0.3, type = 7), sd(mpg, TRUE), var(mpg, y = year), mean(mpg, trim = 0.5))",
  "sd(log(pmax(mpg - mean(mpg), 0) + 1)) / range(mpg)"
)
for (text in expressions) trace(paste("expression", text), 8, boot(Auto, function(d, i) eval(parse(text = text), d[i, ]), 30))
gappy <- transform(Auto, mpg = ifelse(weight %% 7 == 0, NA, mpg))
trace("na.rm", 8, boot(gappy, function(d, i) with(d[i, ], c(mean(mpg, na.rm = TRUE), median(mpg, na.rm = TRUE), mean(is.na(mpg)), cor(mpg, year, use = "complete.obs"))), 30))
