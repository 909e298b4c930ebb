# anova, sandwich, profile intervals and the other measures of lm and glm.
library(sandwich)
d <- Auto[1:150, ]
d$o <- factor(d$origin); d$w <- d$cylinders / 4; d$twice <- 2 * d$weight; d$good <- d$mpg > 20
d$acceleration[c(3, 77)] <- NA
tight <- glm.control(1e-14, 100)
fits <- list(
  plain = lm(mpg ~ poly(weight, 2) + o * acceleration, d),
  weighted = lm(mpg ~ weight + twice + o + offset(year / 2), d, weights = w),
  nested = lm(mpg ~ o + o:weight - 1, d),
  logit = glm(good ~ acceleration + horsepower, binomial, d, control = tight),
  probit = glm(good ~ acceleration + horsepower, binomial("probit"), d, control = tight),
  rate = glm(cylinders ~ weight + twice + o + offset(log(year)), poisson, d, epsilon = 1e-11),
  gamma = glm(mpg ~ weight + o, Gamma, d, weights = w, control = tight),
  quasi = glm(horsepower ~ weight * o, quasipoisson, d, control = tight)
)
for (name in names(fits)) {
  m <- fits[[name]]
  is_glm <- inherits(m, "glm")
  test <- if (is_glm && m$family$family %in% c("binomial", "poisson")) "Chisq" else "F"
  a <- if (is_glm) anova(m, test = test) else anova(m)
  errors <- lapply(c("HC0", "HC1", "HC2", "HC3"), function(type) vcovHC(m, type))
  errors <- c(errors, list(vcovCL(m, d$year[as.integer(rownames(model.frame(m)))])))
  # R cannot profile a fit with an aliased column.
  estimable <- if (anyNA(coef(m))) update(m, . ~ . - twice) else m
  answer(name, list(
    terms = rownames(a), df = a$Df, p = a[[ncol(a)]], measures = c(logLik(m), BIC(m)),
    se = lapply(errors, function(v) unname(sqrt(diag(v)))),
    limits = unname(suppressMessages(confint(estimable, level = 0.9)))
  ))
}
small <- lm(mpg ~ weight, d, weights = w)
a <- anova(small, update(small, . ~ . + o), update(small, . ~ poly(weight, 2) * o), small)
answer("several", list(df = a$Df, rss = a$RSS, p = a$`Pr(>F)`))
a <- anova(fits$quasi, update(fits$quasi, . ~ . - weight:o), test = "F")
answer("reversed", c(a$Deviance[2], a$F[2], a$`Pr(>F)`[2]))
answer("prediction", unname(predict(small, d[1:3, ], interval = "prediction", weights = ~w)))
