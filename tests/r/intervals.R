# Intervals, influence values and diagnostics. Vectors by row are cut down to a digest.

ends <- function(ci) unname(unlist(lapply(ci[-(1:3)], function(m) t(m[, ncol(m) - 1:0, drop = FALSE]))))
digest <- function(x) unname(c(x[1:2], sum(abs(x) * seq_along(x))))
seeded <- function(data, statistic, R, ...) {
  set.seed(1)
  boot(data, statistic, R, ...)
}
cars <- Auto[seq(1, 392, by = 8), ]
ratio <- function(d, i) sum(d$x[i]) / sum(d$u[i])
weighted <- function(d, w) sum(d$x * w) / sum(d$u * w)
gappy <- function(d, i) with(list(m = mean(d$x[i])), if (m > 150 || m < 105) NA else m)
power <- function(d, i) cor(d$horsepower[i], d$weight[i])

results <- list(
  ratio = seeded(bigcity, ratio, 499),
  few = seeded(bigcity, ratio, 45),
  weights = seeded(bigcity, weighted, 499, stype = "w"),
  frequencies = seeded(bigcity, weighted, 499, stype = "f"),
  median = seeded(cars, function(d, i) median(d$mpg[i]), 499),
  strata = seeded(cars, power, 499, strata = cars$origin),
  few_strata = seeded(cars, power, 45, strata = cars$origin),
  balanced = seeded(bigcity, ratio, 499, sim = "balanced"),
  antithetic = seeded(bigcity, ratio, 499, sim = "antithetic", L = sqrt(1:49) - 4),
  gaps = seeded(bigcity, gappy, 499)
)
for (name in names(results)) {
  b <- results[[name]]
  answer(paste("ci", name), ends(boot.ci(b, conf = 0.77)))
  answer(paste("empinf", name), digest(empinf(b)))
}

b <- results$ratio
all <- c("norm", "basic", "stud", "perc", "bca")
answer("levels", ends(boot.ci(b, conf = c(0.5, 0.95), type = c("perc", "bca"))))
answer("h", ends(boot.ci(b, 0.83, h = log)))
answer("hinv", ends(boot.ci(b, 0.83, h = sqrt, hinv = function(t) t^2)))
answer("hinv alone", ends(boot.ci(b, 0.83, hinv = exp)))
answer("falling", ends(boot.ci(b, 0.83, h = function(t) 1 / t, hinv = function(t) 1 / t)))
answer("own t", ends(boot.ci(b, 0.83, t0 = b$t0^3, t = b$t[, 1]^3)))
answer("L", ends(boot.ci(b, 0.83, type = "bca", L = (1:49)^2 - 20)))
answer("var_t0", ends(boot.ci(b, 0.83, type = "norm", var.t0 = 0.002)))
answer("var_t", ends(boot.ci(b, 0.83, all, c(1, 1), 0.002, b$t[, 1]^2 / 700, h = log, hdot = function(t) 1 / t)))

for (family in c("gaussian", "Gamma", "quasipoisson")) {
  slope <- function(d, i) {
    fit <- glm(mpg ~ weight, family, d[i, ], epsilon = 1e-14)
    c(coef(fit)[2], vcov(fit)[2, 2])
  }
  answer(paste("stud", family), ends(boot.ci(seeded(cars, slope, 199), 0.8)))
}

set.seed(1)
series <- tsboot(Weekly$Today[1:100], function(x) c(mean(x), var(x)), 199, l = 7, sim = "geom")
answer("series", ends(boot.ci(series, type = all[1:4])))
answer("series array", c(digest(boot.array(series)[3, ] - 1), digest(boot.array(series, FALSE)[3, ])))
set.seed(1)
cases <- censboot(aml, function(d) sum(d$time) / sum(d$cens), 199, strata = aml$group)
answer("censored", ends(boot.ci(cases, type = c("norm", "basic", "perc"))))
drawn <- seeded(aircondit$hours, mean, 499, sim = "parametric", ran.gen = function(x, m) rexp(12, 1 / m), mle = 108)
answer("parametric", ends(boot.ci(drawn, 0.8, all[-3], L = aircondit$hours - 108)))
answer("array", c(digest(boot.array(results$strata)[499, ]), digest(boot.array(results$strata, TRUE)[499, ] - 1)))

per_weight <- function(d, w) sum(d$horsepower * w) / sum(d$weight * w)
for (type in c("jack", "inf", "pos")) {
  answer(paste("influence", type), c(
    digest(empinf(data = cars, statistic = per_weight, type = type)),
    digest(empinf(data = cars, statistic = per_weight, type = type, strata = cars$origin))
  ))
}
answer("influence t", digest(empinf(b, t = b$t[, 1]^3)))

# R's default step loses digits to rounding.
abc <- function(data, ...) as.vector(abc.ci(data, ..., conf = 0.9, eps = 0.01 / NROW(data))[2:3])
answer("abc ratio", abc(bigcity, weighted))
answer("abc cor", abc(bigcity, corr))
answer("abc strata", abc(cars, per_weight, strata = cars$origin))
answer("abc glm", abc(cars, function(d, w) {
  d$w <- w
  coef(glm(mpg ~ weight, Gamma, d, weights = w, epsilon = 1e-14))
}, index = 2))

band <- function(e) c(e$k.pt[1], e$k.ov[1], e$err.pt[2], e$err.ov[2], digest(t(e$point[2:1, ])), digest(t(e$overall[2:1, ])))
for (seed in 1:6) {
  set.seed(seed)
  smooth <- matrix(rnorm(495), 99)
  tied <- matrix(rpois(597, 5), 199)
  answer(paste("envelope", seed), c(band(envelope(mat = smooth, level = 0.8)), band(envelope(mat = tied, level = 0.9))))
}

# jack.after.boot returns nothing, so its numbers are read off what it draws.
drawing <- new.env()
pdf(NULL)
suppressMessages(trace(graphics::plot.xy, bquote(assign("lines", c(.(drawing)$lines, list(xy)), .(drawing))), print = FALSE))
for (name in c("ratio", "strata", "gaps")) {
  drawing$lines <- NULL
  jack.after.boot(results[[name]], alpha = c(0.05, 0.84))
  answer(paste("jackknife", name), c(digest(drawing$lines[[1]]$x), sapply(drawing$lines[2:3], function(xy) digest(xy$y))))
}
suppressMessages(untrace(graphics::plot.xy))
invisible(dev.off())

fitted_to <- function(family, formula = round(mpg) ~ weight, data = cars) {
  data$prior <- if (is.null(data$cylinders)) 1 else data$cylinders
  glm(formula, family, data, weights = prior, epsilon = 1e-14)
}
fits <- list(
  gaussian = fitted_to(gaussian), `gaussian log` = fitted_to(gaussian("log")), Gamma = fitted_to(Gamma),
  poisson = fitted_to(poisson), `binomial probit` = fitted_to(binomial("probit"), mpg > 25 ~ acceleration)
)
for (name in names(fits)) {
  g <- glm.diag(fits[[name]])
  answer(paste("diag", name), c(sapply(g[c("res", "rd", "rp", "cook", "h")], digest), g$sd))
}
# For these, glm.diag ignores the dispersion that R's other diagnostics use.
for (family in c("inverse.gaussian", "quasipoisson")) {
  fit <- fitted_to(family)
  answer(paste("diag", family), c(digest(rstandard(fit)), digest(rstandard(fit, type = "pearson")), digest(cooks.distance(fit))))
}
