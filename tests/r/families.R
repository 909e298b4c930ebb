# Every family and link, with weights and offsets, and R's order of text levels.

d <- with(Auto[seq(1, 390, by = 5), ], data.frame(
  y = mpg, x = horsepower / 100, f = factor(origin), count = year %% 7 + cylinders - 3,
  hit = as.numeric((mpg > 22) != (seq_along(mpg) %% 5 == 0)), w = acceleration / 10,
  n = year - 60, shift = (year - 70) / 1e5, some = seq_along(mpg) %% 4
))
d <- transform(d, share = count / n, rest = n - count)

# R stops early, and takes its errors from the iteration before the last.
converged <- function(call) {
  call$control <- list(epsilon = 1e-15, maxit = 200)
  fit <- eval(call)
  for (i in 1:20) {
    call$start <- coef(fit)
    fit <- eval(call)
  }
  fit
}
measures <- function(fit, s) c(
  s$coefficients[2:3, ], deviance(fit), AIC(fit), fit$df.residual, residuals(fit)[c(1, 30)],
  unlist(predict(fit, d[7, ], type = "response", se.fit = TRUE)[1:2])
)
record <- function(family, formula, weights, values) {
  answer(paste(family, formula, weights, sep = ";"), signif(unname(values), 10))
}
case <- function(family, response, weights = "") {
  formula <- paste(response, if (nzchar(weights)) "~ x + f + offset(shift)" else "~ x + f")
  call <- str2lang(sprintf("glm(%s, %s, d, weights = %s)", formula, family, weights))
  fit <- converged(call)
  s <- summary(fit)
  record(family, formula, weights, c(measures(fit, s), fit$null.deviance, s$dispersion))
}
links <- function(family, ...) sprintf('%s("%s")', family, c(...))

positive <- c(
  links("gaussian", "identity", "log", "inverse"), links("Gamma", "inverse", "log", "identity"),
  links("inverse.gaussian", "1/mu^2", "inverse", "log", "identity"),
  'quasi("log", "mu^2")', 'quasi(link = "sqrt", variance = "mu")', "quasi()", 'quasi("inverse", "mu^3")'
)
for (family in positive) for (weights in c("", "w")) case(family, "y", weights)
for (family in c(links("poisson", "log", "sqrt", "identity"), "quasipoisson()")) {
  for (weights in c("", "w")) case(family, "count", weights)
}
for (family in c(links("binomial", "logit", "probit", "cloglog", "cauchit"), "quasibinomial()")) {
  case(family, "hit")
  case(family, "share", "n")
  case(family, "cbind(count, rest)", "w")
}
case('binomial("log")', "cbind(count, rest)")
case("binomial()", "hit", "n")
case("binomial()", "hit", "w")
case("quasibinomial()", "share")
case('quasi("logit", "mu(1-mu)")', "share", "w")
for (family in c("poisson()", "quasipoisson()")) case(family, "count", "some")
case("Gamma()", "y", "some")
case("binomial()", "cbind(count, rest)", "some")

for (formula in c("y ~ x + f", "y ~ 0 + x + f", "y ~ x + f + offset(n)", "y ~ 0 + x + f + offset(n)")) {
  for (weights in c("", "w", "some")) {
    fit <- eval(str2lang(sprintf("lm(%s, d, weights = %s)", formula, weights)))
    s <- summary(fit)
    record("lm", formula, weights, c(
      measures(fit, s), s$sigma, s$r.squared, s$adj.r.squared, s$fstatistic[1],
      confint(fit, level = 0.9)[2, ], predict(fit, d[7, ], interval = "confidence")
    ))
  }
}
answer("no intercept", with(glm(count ~ 0 + x + offset(w), poisson, d), c(null.deviance, df.null)))
answer("prediction interval", c(predict(lm(y ~ x + f, d), d[7:8, ], interval = "prediction", level = 0.8)))
