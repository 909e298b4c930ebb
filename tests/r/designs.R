# Several samples, crossed strata, m=, auc, and the gamma family of draws.
x <- Auto$mpg[Auto$origin == 2]; y <- Auto$mpg[Auto$origin == 3]
g <- rep(1:2, c(length(x), length(y)))
gap <- function(v, i) median(v[i][g == 1]) - mean(log(v[i][g == 2]))
for (sim in c("ordinary", "balanced")) {
  set.seed(1); answer(paste("samples", sim), boot(c(x, y), gap, 20, sim = sim, strata = g)$t)
}
set.seed(1); answer("samples permutation", boot(c(x, y), gap, 20, sim = "permutation")$t)
set.seed(1)
answer("crossed", boot(nodal, function(d, i) mean(d$r[i]), 20, strata = interaction(nodal$stage, nodal$xray))$t)
error <- function(d, i, j) mean(d$u[i]) - d$u[j]
predicted <- function(...) { set.seed(1); b <- boot(city, error, 20, ...); list(b$t0, b$t, runif(1)) }
answer("m", predicted(m = 2))
answer("m over strata", predicted(m = 2, strata = rep(1:2, 5)))
answer("m by stratum", predicted(m = c(1, 2), strata = rep(1:2, 5)))

digest <- function(draws) c(head(draws, 3), tail(draws, 3), sum(1 * draws * seq_along(draws)), runif(1))
for (n in c(5, 20000)) {
  drawn <- function(name, draws) { set.seed(2); answer(paste(name, n), digest(draws)) }
  for (shape in c(0.3, 1, 2.5, 8, 40)) drawn(paste("gamma", shape), rgamma(n, shape, rate = 2))
  drawn("gamma mixed", rgamma(n, c(0, 0.5, 1.2, 20, 3), scale = c(1, 0, 2)))
  drawn("chisq", rchisq(n, c(1, 4, 0)))
  drawn("chisq ncp", rchisq(n, c(3, 0), ncp = c(2, 0, 30)))
  drawn("t", rt(n, c(5, 1, Inf)))
  drawn("t ncp", rt(n, 4, ncp = 1))
  for (mean in c(10, 37.5, 1e6)) drawn(paste("poisson", mean), rpois(n, mean))
  drawn("poisson mixed", rpois(n, c(0, 3, 10.2, 55, 9.9, 400, 12)))
}
