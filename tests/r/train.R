# Each case holds its own arguments, so that the tests can repeat the call.
suppressMessages(library(caret))

set.seed(1)
simulated <- data.frame(a = rnorm(90), b = runif(90), c = rexp(90))
simulated$y <- simulated$a^2 + simulated$b + rnorm(90)
simulated$two <- factor(ifelse(simulated$a + rnorm(90) > 0, "yes", "no"))
simulated$rare <- factor(c(rep(c("B", "a", "c"), length.out = 86), "D", "D", "D", "z"))
simulated$near <- simulated$a + simulated$b / 10
simulated$flat <- as.numeric(seq_len(90) %% 45 == 0)
frames <- list(simulated = simulated, iris = iris, Auto = Auto, Weekly = Weekly[1:200, ], Wage = Wage[1:300, ])

numbers <- function(x) as.numeric(if (is.factor(x)) as.integer(x) - 1 else as.matrix(x))
seed <- 0
case <- function(formula, data, method, control, ..., kind = "Rejection") {
  options <- list(...)
  arguments <- options
  if (!is.null(options$tuneGrid)) arguments$tuneGrid <- expand.grid(options$tuneGrid)
  settings <- control
  if (!is.null(control$summaryFunction)) settings$summaryFunction <- get(control$summaryFunction)
  seed <<- seed + 1
  set.seed(seed, sample.kind = kind)
  frame <- frames[[data]]
  fit <- do.call(train, c(list(as.formula(formula), frame, method = method, trControl = do.call(trainControl, settings)), arguments))
  after <- runif(1)
  new <- frame[seq(1, nrow(frame), length.out = 12), ]
  list(
    seed = seed, kind = kind, formula = formula, data = data, method = method, control = control, options = options,
    results = as.list(fit$results[setdiff(names(fit$results), c("intercept", "parameter"))]), k = c(fit$bestTune$k, 0)[1],
    after = after, rows = match(rownames(new), rownames(frame)) - 1, predicted = numbers(predict(fit, new)),
    probabilities = if (fit$modelType == "Classification") numbers(predict(fit, new, type = "prob")) else list(),
    last = runif(1)
  )
}
cv <- function(number = 5, ...) list(method = "cv", number = number, ...)
plans <- list(
  cv(), list(method = "repeatedcv", number = 3, repeats = 2), list(method = "boot", number = 4),
  list(method = "LGOCV", number = 3, p = 0.6), list(method = "LOOCV"), list(method = "none")
)
models <- list(
  c("y ~ a + b + two", "lm"), c("two ~ a + c", "glm"), c("y ~ a + b", "knn"),
  c("rare ~ a + b", "knn"), c("two ~ a + b + c", "lda"), c("two ~ a + b", "qda")
)
cases <- list()
for (model in models) for (plan in plans) cases <- c(cases, list(case(model[1], "simulated", model[2], plan)))
wide <- list(k = seq(2, 44, 3))
boots <- function(method, ...) list(method = method, number = 4, ...)
even <- list(k = c(4, 2))
answer("train", c(cases, list(
  case("two ~ a + b", "simulated", "knn", cv(), tuneGrid = list(k = c(8, 2, 4))),
  case("two ~ a + b", "simulated", "knn", list(method = "LOOCV"), tuneGrid = list(k = c(4, 2))),
  case("two ~ a + b", "simulated", "knn", cv(12), tuneGrid = list(k = c(2, 6)), kind = "Rounding"),
  case("two ~ a + b", "simulated", "knn", cv(), tuneLength = 5, metric = "Kappa"),
  case("y ~ a + b", "simulated", "knn", cv(selectionFunction = "oneSE"), tuneGrid = wide),
  case("y ~ a + b", "simulated", "knn", cv(selectionFunction = "tolerance"), tuneGrid = wide),
  case("two ~ a + b", "simulated", "knn", list(method = "repeatedcv", number = 4, repeats = 3, selectionFunction = "oneSE"), tuneGrid = wide),
  case("y ~ a + b", "simulated", "knn", cv(), metric = "Rsquared", preProcess = "range"),
  case("y ~ a + b + c + two", "simulated", "knn", list(method = "boot", number = 3), preProcess = c("center", "scale")),
  case("y ~ a + b + flat", "simulated", "knn", cv(), preProcess = c("nzv", "scale")),
  case("y ~ a + b + c + near", "simulated", "lm", cv(), preProcess = "pca"),
  case("y ~ a + near", "simulated", "knn", cv(), preProcess = "pca"),
  case("two ~ a + b + c", "simulated", "glm", cv(), preProcess = c("center", "scale")),
  case("two ~ a + b + near", "simulated", "lda", cv()),
  case("rare ~ a + b", "simulated", "lda", cv()),
  case("two ~ a + b", "simulated", "knn", cv(classProbs = TRUE, summaryFunction = "twoClassSummary"), metric = "ROC"),
  case("Direction ~ Lag1 + Lag2", "Weekly", "glm", cv(classProbs = TRUE, summaryFunction = "twoClassSummary"), metric = "ROC"),
  case("Species ~ .", "iris", "lda", cv(classProbs = TRUE, summaryFunction = "mnLogLoss"), metric = "logLoss"),
  case("Species ~ .", "iris", "qda", list(method = "boot", number = 5)),
  case("mpg ~ poly(horsepower, 2) + log(weight)", "Auto", "lm", cv(10)),
  case("cylinders ~ weight", "Auto", "glm", cv(), family = "poisson"),
  case("wage ~ age * jobclass + education", "Wage", "lm", list(method = "LGOCV", number = 2)),
  case("rare ~ a + b", "simulated", "knn", list(method = "none", classProbs = TRUE)),
  case("y ~ a + b", "simulated", "knn", list(method = "cv", index = list(1:60, 21:90))),
  case("y ~ a + b", "simulated", "lm", boots("boot632")),
  case("two ~ a + b", "simulated", "knn", boots("boot632"), tuneGrid = even),
  case("y ~ a + b", "simulated", "lm", boots("optimism_boot")),
  case("two ~ a + b", "simulated", "knn", boots("optimism_boot"), tuneGrid = even),
  case("two ~ a + b", "simulated", "glm", boots("optimism_boot", classProbs = TRUE, summaryFunction = "twoClassSummary"), metric = "ROC"),
  case("y ~ a + b", "simulated", "knn", boots("optimism_boot"), preProcess = c("center", "scale")),
  case("y ~ a + b", "simulated", "lm", list(method = "timeslice", initialWindow = 50, horizon = 7, skip = 2)),
  case("two ~ a + b", "simulated", "knn", list(method = "timeslice", initialWindow = 40, horizon = 10, skip = 9, fixedWindow = FALSE), tuneGrid = even),
  case("two ~ a + c", "simulated", "glm", cv(sampling = "down")),
  case("two ~ a + c", "simulated", "lda", list(method = "LOOCV", sampling = "up")),
  case("two ~ a + c", "simulated", "qda", list(method = "none", sampling = "down")),
  case("two ~ a + b", "simulated", "knn", cv(sampling = "down"), tuneGrid = even, preProcess = c("center", "scale")),
  case("two ~ a + b", "simulated", "knn", boots("boot632", sampling = "up"), tuneGrid = even),
  case("two ~ a + b", "simulated", "knn", boots("optimism_boot", sampling = "down"), tuneGrid = even),
  case("rare ~ a + b", "simulated", "knn", list(method = "none", sampling = "up"))
)))

set.seed(2, sample.kind = "Rejection")
outcomes <- list(
  Auto$mpg[1:40], Auto$cylinders[1:50], round(rnorm(31) * 1e4), c(0, 0, 1, 1, 1, 0, 1, 0, 0), c(2.5, 1, 7, 3),
  1 + runif(60) / 1e4, as.character(simulated$rare), c("b", "a", "a", "c", "c", "c", "c")
)
answer("splits", lapply(seq_along(outcomes), function(i) {
  set.seed(i)
  y <- outcomes[[i]]
  drawn <- list(createFolds(y, 4), createFolds(y, 2, returnTrain = TRUE), createDataPartition(y, 2, 0.7))
  list(y = y, seed = i, drawn = unlist(drawn, use.names = FALSE) - 1, after = runif(1))
}))

set.seed(3)
answer("confusion", lapply(list(c("a", "b"), c("a", "b", "c")), function(classes) {
  true <- sample(classes, 60, TRUE)
  predicted <- ifelse(runif(60) < 0.5, true, sample(classes, 60, TRUE))
  found <- confusionMatrix(factor(predicted), factor(true), positive = if (length(classes) == 2) "b")
  list(true = true, predicted = predicted, table = unclass(found$table), overall = as.list(found$overall), by_class = found$byClass)
}))

answer("spline", lapply(c(3, 6, 20), function(df) {
  fit <- smooth.spline(Auto$horsepower, Auto$mpg, df = df, all.knots = TRUE, cv = TRUE)
  list(df = fit$df, predicted = predict(fit, c(30, 60, 100.5, 200, 260))$y, loocv = fit$cv.crit)
}))
