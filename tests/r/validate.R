# rms::validate's tables, each followed by one uniform to show the state left behind.
# Its columns are the apparent, training, test, optimism and corrected indices.
check <- function(name, fit, rows, ...) {
  set.seed(7)
  table <- rms::validate(fit, B = 40, ...)
  answer(name, list(table = unname(unclass(table)[rows, 1:5]), state = runif(1)))
}
logistic <- rms::lrm(Direction ~ Lag1 + Lag2 + Volume, Weekly, x = TRUE, y = TRUE, eps = 1e-10)
linear <- rms::ols(mpg ~ horsepower + weight + year, Auto, x = TRUE, y = TRUE)
of_logistic <- c("Dxy", "B", "Intercept", "Slope")
of_linear <- c("MSE", "R-square", "Intercept", "Slope")
check("logistic boot", logistic, of_logistic)
check("logistic .632", logistic, of_logistic, method = ".632")
check("logistic strata", logistic, of_logistic, group = Weekly$Direction)
check("linear boot", linear, of_linear)
check("linear .632", linear, of_linear, method = ".632")
check("linear cluster", linear, of_linear, cluster = Auto$year)
