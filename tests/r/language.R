# Summaries and ranks: each expression on the data and on five resamples, and as a formula's term.
cars <- Auto[1:40, ]
for (source in c(
  "mad(mpg)", "mad(mpg, 20, 1)", "mad(mpg[cylinders > 4], center = mean(mpg))", "var(mpg, weight)",
  "cor(rank(mpg), weight)", "sum(rank(mpg)[cylinders == 8])", "sd(rank(mpg[cylinders == 8]))",
  "sum(weight * rank(mpg, ties.method = 'min'))", "sum(weight * rank(mpg, ties.method = 'max'))",
  "sum(rank(abs(mpg - median(mpg)))[mpg > median(mpg)])", "sd(rank(c(mpg, acceleration)))",
  "cor(mpg, weight, method = 'spearman')", "cov(mpg, year, method = 'spearman')",
  "rank(c(mean(mpg), median(mpg), 18))", "mean(rank(mpg) > 10)"
)) {
  set.seed(1)
  b <- boot(cars, function(d, i) eval(str2lang(source), d[i, ]), 5)
  answer(source, c(b$t0, t(b$t)))
}
for (source in c(
  "mpg ~ I(weight / var(weight, year))", "mpg ~ I(weight / mad(weight, constant = 1))",
  "mpg ~ rank(weight)", "rank(mpg) ~ log(rank(horsepower))",
  "mpg ~ I(weight * cor(weight, year, method = 'spearman'))", "mpg ~ I(year - max(year, 75))"
)) answer(source, unname(coef(lm(as.formula(source), Auto))))
