# Each case is its arguments, then a digest of the draws and of the state that they leave.

seed <- 0
digest <- function(x) {
  x <- as.numeric(x)
  # Whole numbers are summed by residue, so that one wrong draw among huge ones still shows.
  terms <- if (all(x == round(x))) x %% 9973 else abs(x)
  c(length(x), sign(head(x, 2)) * (abs(head(x, 2)) %% 1e12), sum(terms * (seq_along(x) %% 101 + 1)), runif(1) * 2^32)
}
case <- function(draw, ..., kind = "rejection") {
  seed <<- seed + 1
  set.seed(seed, sample.kind = if (kind == "rounding") "Rounding" else "Rejection")
  list(seed = seed, kind = kind, args = list(...), digest = digest(draw(...)))
}
grid <- function(draw, ...) {
  axes <- list(...)
  rows <- expand.grid(lapply(axes, seq_along))
  lapply(seq_len(nrow(rows)), function(i) {
    do.call(case, c(draw, Map(function(axis, j) axis[[j]], axes, rows[i, ])))
  })
}
kinds <- c("rejection", "rounding")
around <- function(powers) unique(as.vector(outer(-1:1, 2^powers, "+")))

answer("seeds", lapply(c(0, 1, -1, 42, -3, 123456789, 2^31 - 1, 1 - 2^31), function(s) {
  set.seed(s)
  c(s, runif(1250)[c(1, 624, 625, 1250)] * 2^32)
}))

indices <- function(n, size) sample.int(n, size, TRUE) - 1
answer("indices", c(
  grid(indices, c(around(c(1, 3, 8, 15, 16, 17, 31, 32, 48)), 4.5e15), 300, kind = kinds),
  grid(indices, c(1, 10, 392, 1000, 10000, 40000, 65536, 1e5, 2^33), c(0, 1, 2049, 70000)),
  grid(indices, c(392, 2^33), 70000, kind = "rounding")
))

distinct <- function(n, size) sample.int(n, size) - 1
shuffle <- function(n) distinct(n, n)
answer("distinct", c(
  grid(distinct, c(50, 900, 32769, 65537, 1e6, 1e7, 1e7 + 1, 2^40), c(0, 1, 50), kind = kinds),
  grid(distinct, c(20000, 40000, 70000, 1e7, 1e7 + 1), 20000, kind = kinds)
))
answer("shuffles", grid(shuffle, c(around(c(1, 2, 8, 10, 15, 16)), 392, 3e5), kind = kinds))
permutations <- function(n, count) replicate(count, shuffle(n))
answer("permutations", c(
  grid(permutations, c(1, 2, 30, 1000), c(1, 63, 64, 300), kind = kinds),
  grid(permutations, c(5000, 33000), 3),
  grid(permutations, 30, 9000)
))

# Few levels give ties and zeros; a high power leaves few sizeable weights.
weighted <- function(n, size, replace, levels, power) {
  sample.int(n, size, replace, c(1, floor(runif(n - 1) * levels)^power)) - 1
}
answer("weighted", c(
  grid(weighted, c(1, 2, 3, 8, 33, 200, 201, 300, 1000), 500, TRUE, c(3, 1e6), c(0, 1, 20)),
  grid(weighted, c(16, 33, 1000), c(1, 7), FALSE, c(4, 1e6), c(0, 1), kind = kinds),
  grid(weighted, c(256, 300), 256, FALSE, 1e6, c(0, 1, 2, 20)),
  grid(weighted, c(20, 1000, 32768, 32769, 70000), 500, TRUE, 3, 1, kind = kinds),
  grid(weighted, 256, c(0, 1, 40000), TRUE, 1e6, 1, kind = kinds)
))

counts <- c(0, 1, 7, 40000)
answer("runif", c(
  grid(runif, counts, list(0, c(-2, 1, 0.5)), list(1, c(1, 9))),
  grid(runif, 3, 2, 2)
))
answer("rnorm", grid(rnorm, counts, list(0, c(10, -3)), list(1, 0, c(2, 0, 0.5))))
answer("rexp", c(
  grid(rexp, c(counts, 100, 101, 102, 150, 999), list(1, 0.01, c(2, 7, 0.5))),
  grid(rexp, rep(300, 20), 1)
))

# With a recycled vector, `each` makes runs of one regime.
rbinom_runs <- function(n, size, prob, each) rbinom(n, rep(size, each = each), prob)
answer("rbinom", c(
  grid(rbinom, 2000, c(0, 1, 10, 59, 60, 61, 100, 1000, 1e6, 1e8), c(0, 0.01, 0.3, 0.5, 0.93, 1)),
  grid(rbinom, c(0, 5, 40000), list(1, c(3, 0, 20)), list(c(0.1, 0, 0.77, 1, 0.5))),
  grid(rbinom, 5000, list(c(60, 100, 1000, 1e6)), list(c(0.5, 0.3, 0.9))),
  grid(rbinom, 20000, c(200, 500, 5000), 0.4),
  grid(rbinom, 100, c(2^31 - 2, 2^31 - 1, 1e10), c(1e-9, 0.001, 0.99, 1))
))
answer("rbinom_runs", grid(rbinom_runs, 1000, list(c(5, 400, 0)), list(c(0.3, 0.8)), c(1, 47, 48)))

rpois_runs <- function(n, mean, each) rpois(n, rep(mean, each = each))
answer("rpois", c(
  grid(rpois, c(5, 3000), c(0, 1e-9, 0.5, 1, 3, 9.999, 10, 10.5, 15, 40, 1000, 1e6, 1e10)),
  grid(rpois, c(0, 40000), list(c(0.2, 0, 7, 9.5), 10))
))
answer("rpois_runs", grid(rpois_runs, 1000, list(c(2, 25, 0, 11)), c(1, 47, 48)))

geometrics <- function(prob, size) rgeom(size, prob)
answer("geometrics", grid(geometrics, c(1, 0.9, 0.5, 0.1, 0.05, 1e-4), c(0, 2000)))
gammas <- function(n, shape) rgamma(n, shape)
shapes <- list(0, 0.05, 0.5, 0.999, 1, 1.2, 2, 3.686, 3.7, 13.022, 13.1, 500, c(0.3, 0, 1, 20))
answer("gammas", c(grid(gammas, 3000, shapes), grid(gammas, 40000, 1)))

covariances <- list(
  matrix(4), diag(2), diag(c(1, 3, 2)), matrix(c(9, -4.5, -4.5, 4), 2), matrix(c(2, 1, 1, 2), 2),
  toeplitz(c(4, 2, 1)), round(cov(iris[1:4]), 3), round(cor(Boston[1:7]), 2)
)
normal_rows <- function(n, Sigma, empirical) {
  mvrnorm(n, seq_len(nrow(Sigma)), Sigma, empirical = empirical)
}
answer("mvrnorm", c(
  grid(normal_rows, c(1, 20), covariances, FALSE),
  grid(normal_rows, c(8, 50), covariances, TRUE)
))
