# For each formula: names, coefficients, predictions inside and beyond the range, and cv.glm.

cars <- Auto[seq(1, 390, by = 3), ]
cars <- with(cars, data.frame(
  y = mpg, x = horsepower, z = acceleration, w = weight / 1000, n = year, k = origin,
  f = factor(c("usa", "Europe", "japan")[origin]),
  g = factor(c("b", "a")[seq_along(mpg) %% 2 + 1]),
  o = ordered(c("lo", "mid", "hi", "top")[(year - 70) %/% 4 %% 3 + 1 + (year > 79)], c("lo", "mid", "hi", "top")),
  l = cylinders > 4, m = ifelse(seq_along(mpg) %% 11 == 0, NA, displacement),
  day = as.Date("2020-01-01") + weight %% 400
))
# An ordered column gets dummies, as in patsy. ordered(o) drops this attribute.
contrasts(cars$o) <- contr.treatment(levels(cars$o))
inside <- transform(cars[c(2, 50, 120), ], x = x + 0.5, z = z - 0.25)
beyond <- transform(inside, x = c(20, 260, 300), z = c(30, 5, 26), w = c(0.9, 6, 7))
degree <- 3
knots <- c(80, 120)

case <- function(text, cv) {
  formula <- as.formula(text)
  fit <- lm(formula, cars)
  found <- list(names = paste(names(coef(fit)), collapse = ";"), coef = I(signif(unname(coef(fit)), 11)))
  if (cv == "refit") {
    complete <- cars[rownames(model.frame(fit)), ]
    set.seed(1)
    found$delta <- signif(cv.glm(complete, glm(formula, data = complete), K = 5)$delta, 11)
  }
  if (cv != "fit") found$predicted <- signif(unname(predict(fit, rbind(inside, beyond))), 11)
  answer(text, found)
}
cases <- function(cv, texts) for (text in trimws(strsplit(texts, "\n")[[1]])) if (nzchar(text)) {
  tryCatch(case(text, cv), error = function(e) message(text, ": ", conditionMessage(e)))
}

cases("refit", r"{
y ~ 1
y ~ x + 0
y ~ -1 + x + z
y ~ 0 + x + 1
y ~ x - 1 + f
y ~ 0 + f + g
y ~ 0 + l + f
y ~ 0 + o
y ~ x + x + z - x
y ~ +x - (z - w)
y ~ . - k
y ~ . + I(x^2) - day
log(y) ~ . - f - o
y ~ (. - day - o - f - l - k - n)^2
y ~ x * z * w
y ~ z:x + x
y ~ x * z * w - x:z:w
y ~ (x + z + w)^2 - x:w
y ~ (x + z + g)^3
y ~ (x + z) * (w + g)
y ~ (x + z):(w + n)
y ~ f * g
y ~ f * x
y ~ x:f
y ~ x + x:f
y ~ 0 + f + f:x
y ~ 0 + f:g
y ~ 0 + x * f
y ~ f/x
y ~ f/g
y ~ g/(x + z)
y ~ (f + g)/x
y ~ g/f/x
y ~ f + x %in% f
y ~ f + g %in% f
y ~ l * x
y ~ x:l
y ~ o * x
y ~ ordered(o) * x
y ~ f * g * z
y ~ g * poly(x, 2)
y ~ poly(x, 2):g
y ~ poly(x, 2) * poly(z, 2)
y ~ poly(x, 1)
y ~ poly(x, degree)
y ~ poly(x, degree = 4)
y ~ poly(x, 3, raw = T)
y ~ poly(x,2,raw=TRUE)+poly(z,1,raw=TRUE)
y ~ poly(x, z, degree = 2)
y ~ poly(x, z, w, degree = 2, raw = TRUE)
y ~ poly(cbind(x, z), degree = 2)
y ~ poly(log(x), 2)
y ~ poly(x = z, degree = 2)
y ~ stats::poly(x, 2)
y ~ 0 + poly(x, 2)
y ~ bs(x)
y ~ bs(x, 6)
y ~ bs(x, df = 4, degree = 2)
y ~ bs(x, knots = knots)
y ~ bs(x, knots = 100, degree = 1)
y ~ 0 + bs(x, df = 6, intercept = TRUE)
y ~ bs(x, knots = c(90, 130), Boundary.knots = c(0, 400))
y ~ bs(z, df = 5, Boundary.knots = c(12, 20))
y ~ splines::ns(x, 3)
y ~ ns(x)
y ~ ns(x, df = 2) * g
y ~ ns(x, knots = seq(75, 150, by = 25))
y ~ ns(x, df = 4, Boundary.knots = c(60, 180))
y ~ 0 + ns(z, df = 4, intercept = TRUE)
y ~ ns(x, knots = quantile(x, c(0.3, 0.6)))
y ~ ns(m, 3)
y ~ bs(pmax(x, 85), df = 6) + ns(pmin(z, 16), df = 4)
y ~ C(f, contr.sum(3)) + C(o, "contr.helmert")
y ~ ns(day, 2)
y ~ cut(x, c(0, 80, 120, Inf))
y ~ cut(x, breaks = c(-Inf, 90, 150, 1000), right = FALSE)
y ~ cut(z, c(0, 14, 17, 40), labels = c("quick", "mid", "slow"))
y ~ cut(z, c(0, 14, 17, 40), labels = FALSE)
y ~ cut(z, c(0, 14.25, 17, 40), include.lowest = TRUE, ordered_result = TRUE)
y ~ cut(w * 1000, c(0, 2500, 3500, 10000), dig.lab = 5)
y ~ cut(w * 1000, c(0, 2500, 3500, 10000))
y ~ scale(x) * scale(z)
y ~ scale(x, scale = FALSE)
y ~ scale(x, center = FALSE)
y ~ factor(k)
y ~ as.factor(k) * z
y ~ factor(k, levels = c(3, 1, 2))
y ~ factor(k, levels = 3:1, ordered = TRUE)
y ~ factor(f, levels = c("usa", "japan", "Europe"))
y ~ factor(l)
y ~ factor(k/2)
y ~ factor(o, ordered = FALSE)
y ~ ordered(k)
y ~ relevel(f, ref = "usa")
y ~ relevel(f, "japan") * g
y ~ droplevels(f)
y ~ interaction(f, g)
y ~ as.character(k)
y ~ paste(f, g)
y ~ toupper(substr(f, 1, 2)) + grepl("^[b-z]", g)
y ~ nchar(as.character(o)) + paste0("k", k)
y ~ C(factor(k), contr.sum) + 0
y ~ cut(x, c(-Inf, 90, Inf))
y ~ round(z/10, 2) + round(w, 2) + signif(x, 1)
y ~ C(f, contr.sum)
y ~ C(f, contr.helmert) * g
y ~ C(o, contr.treatment)
y ~ C(f, contr.poly)
y ~ as.numeric(o) + as.integer(z) + as.numeric(l)
y ~ as.numeric(as.character(factor(k)))
y ~ x + offset(z)
y ~ offset(log(w)) + x + offset(-z/2)
y ~ offset(z)
y ~ I(x^2) + I(x^-1) + I(-z^2)
y ~ I(x^0.5) + I(2^w^0.5)
y ~ I(x**2)
y ~ I(x/w/z) + I(x - z - w) + I(1/x)
y ~ I(n %% 4) + I(n %/% 4) + I(-n %% 3)
y ~ I(2 * n %% 5)
y ~ I(n^5/1e9)
y ~ I(x * 1e-3) + I(z + 100000) + I(w * 0.0001) + I(n * 2L)
y ~ I((x - 100) * (x > 100)) + x
y ~ I(x > 100 & z < 15 | !l)
y ~ I(!x > 100)
y ~ (x > 100) + (f == "usa")
y ~ I(f != 'usa') + I(g %in% c("a"))
y ~ I(k %in% 2:3) + I(!(n %in% c(70, 71)))
y ~ I(o >= "hi")
y ~ I(k == "1")
y ~ I(l == TRUE) + I(l + (z > 15))
y ~ xor(l, z > 15)
y ~ I(day > as.Date("2020-06-30")) + I(day >= "2020-03-01")
y ~ day
y ~ as.numeric(day - as.Date("2020-01-01"))
y ~ ifelse(x > 100, x, 0) + ifelse(l, "big", "small")
y ~ ifelse(k == 1, "a", ifelse(k == 2, "B", "c"))
y ~ ifelse(test = l, yes = z, no = -z)
y ~ ifelse(is.na(m), 0, m) + is.na(m)
y ~ m + I(m > 200)
y ~ pmax(x - 100, 0) + pmin(z, 15, w * 5)
y ~ pmax(m, x, na.rm = TRUE)
y ~ log(x) + log(z, 2) + log(w, base = 10) + log1p(n)
y ~ sqrt(x) + exp(-w) + abs(z - 15) + log10(n) + log2(k)
y ~ sin(2 * pi * n/12) + cos(2 * pi * n/12) + tanh(w) + atan(z)
y ~ round(z) + floor(w) + ceiling(x/50) + sign(n - 76) + trunc(-z/3)
y ~ round(x, -1) + round(z/10, 1) + signif(w, 2)
y ~ plogis(w) + qnorm(z/40) + lgamma(x) + factorial(k)
y ~ cbind(x, z)
y ~ cbind(a = x, log(z), w)
y ~ x + I(2 * x) + z
y ~ f + factor(k)
log(y) ~ log(x)
1/y ~ x
-y ~ x
y^2 ~ x
y - z ~ x
I(y/w) ~ x
l ~ x
y ~ (f + g + l)^2 - f:l
sqrt(y) ~ ns(log(x), df = 3):g + g
y ~ f * poly(z, 2, raw = TRUE) - 1
y ~ g/poly(x, 2) + offset(0.1 * n)
y ~ cut(w, c(0, 2.5, 3.5, 10)) * I(z - 15)
y ~ relevel(factor(n > 75), ref = "TRUE") * w
y ~ o + o:w
I(100/y) ~ . - day - k - o + w:z
y ~ bs(w, df = 3, degree = 1) + ns(z, knots = c(14, 16, 18))
y ~ I(pmax(0, x - 90)^3) + I(pmin(z, 16)^2/2)
y ~ scale(log(w)) + I(log(x) * log(z))
y ~ factor(ifelse(n < 74, "early", ifelse(n < 79, "middle", "Late")))
y ~ interaction(g, l, sep = "_") + w
y ~ C(o, contr.helmert) + C(g, contr.sum):x
y ~ (x + z) %in% g + g
y ~ w * (f == "japan" | k == 2)
y ~ poly(w, n, degree = 2):g
log10(y + 1) ~ 0 + o * w
y ~ I(as.integer(l) * x) + as.factor(n %/% 5)
y ~ I(-x^-0.5) + I(+z - -w) + I(.5 * n)
y ~ x * f - f
y ~ ordered(cut(z, c(0, 14, 16, 18, 50)))
y ~ I(f %in% c("usa", "japan") & !(g == "a")) + I(o < "hi")
y ~ log(m) * g
y ~ I(as.numeric(day) %% 7 == 0) + sin(2 * pi * as.numeric(day)/365.25)
y ~ 1 + (x + w)^2 * g - x:w:g
y ~ ns(x, df = degree + 1) + poly(w, degree - 1)
y ~ factor(g, levels = c("b", "a"), labels = c("second", "first"))/z
y/w ~ exp(scale(n, 76, 4)) + I(abs(z - 15)^1.5) + offset(log(x, 10))
}")

# Here R's own cv.glm stops, or learns from the held-out rows.
cases("predict", r"{
scale(y) ~ x
y ~ scale(m)
y ~ factor(n)
}")

# Here R's predictions fail, or learn from the new rows.
cases("fit", r"{
y ~ x + y
y ~ scale(x, 100, 10)
y ~ factor(k, labels = c("US", "EU", "JP"))
y ~ relevel(factor(k), ref = "2")
y ~ polym(x, z, degree = 3)
y ~ cut(x, 3)
y ~ cut(z, breaks = 4, right = FALSE)
y ~ cut(x, quantile(x), include.lowest = TRUE)
y ~ cut(x, quantile(x, 0:3/3))
y ~ cut(x, c(70, 100, 150))
y ~ I(x - mean(x)) + I((z - median(z))/IQR(z)) + I(w/sd(w))
y ~ I((x - min(x))/(max(x) - min(x))) + I(z/sum(z) * length(z))
y ~ I(m - mean(m, na.rm = TRUE))
y ~ I(x - mean(x, trim = 0.1)) + I(z/mad(z))
y ~ I(x > quantile(x, 0.75))
y ~ I(x - mean(x[f == "usa"]))
y ~ I(scale(x)^2)
}")

answer("levels", levels(factor(c(
  "a", "A", "b", "B", "ä", "Ä", "ae", "af", "á", "à", "â", "å", "ã", "z", "Z", "é", "e", "E", "è",
  "ß", "ss", "st", "ø", "o", "p", "oz", "ö", "æ", "œ", "ł", "l", "lz", "m", "đ", "d", "dz", "ð", "ñ",
  "n", "ç", "š", "ż", "ź", "þ", "α", "Ω", "я", "中", "10", "9", "1", "1.5", "1,5", "_a", "-a", " a",
  "a b", "a_b", "a-b", "a.b", "a1", "ab", "aB", "Ab", "AB", "<25", ">35", "25-29", "25–29", "(a", "[a",
  "+", "$5", "€5", "£5", "¥5", "%", "#", "&", "*", "/", "@", "=", "?", "!", "'a", "’a", "“a", "«a",
  "≤5", "≥5", "−5", "—", "°", "±", "×", "~", "|", "§", "¿", "😀"
))))
answer("rounding", c(round(c(0.15, 0.25, 0.35, 0.45, 0.55, 0.65, -1.15, 2.5), 1), round(2.675, 2), round(1250, -2)))
