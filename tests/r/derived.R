# car's Boot, norm.ci, and bootstraps of what derive and predict make from coefficients.
suppressMessages(library(car))
digest <- function(b) c(b$t0, b$t[1, ], b$t[nrow(b$t), ], apply(b$t, 2, sd))
bca <- function(b, j = 1) boot.ci(b, type = "bca", index = j)$bca[4:5]

of_fit <- function(m) c(r2 = summary(m)$r.squared, se = sqrt(vcov(m)[2, 2]), e = resid(m)[[1]])
for (method in c("case", "residual")) {
  set.seed(1)
  b <- Boot(lm(log(x) ~ poly(u, 2), bigcity), f = of_fit, R = 199, method = method)
  answer(method, unname(c(digest(b), bca(b))))
}
set.seed(2)
b <- Boot(lm(x ~ u, bigcity), R = 299, method = "residual")
answer("residual_bca", c(bca(b, 1), bca(b, 2)))

set.seed(3)
b <- boot(bigcity, function(d, i) { k <- coef(lm(x ~ u, d[i, ])); k[[1]] / k[[2]] }, 299)
answer("ratio", c(digest(b), bca(b)))

new <- data.frame(acid = 0:1, xray = 0:1)
set.seed(4)
b <- boot(nodal, function(d, i) predict(glm(r ~ acid + xray, binomial, d[i, ], epsilon = 1e-14, maxit = 99), new, "response"), 199)
answer("predictions", unname(digest(b)))

answer("norm_ci", c(norm.ci(t0 = 108, var.t0 = 973, h = log, hdot = function(x) 1 / x, hinv = exp)[2:3],
                    norm.ci(t0 = 108, var.t0 = 973, t = c(100, 105, 120))[2:3]))
