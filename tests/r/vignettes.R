# Runs the R originals in the vignettes' own text, and records the numbers that they name.
for (vignette in c("lab", "exercises", "analysis")) {
  text <- readLines(file.path(here, "../../vignettes", paste0(vignette, ".py")))
  is_code <- cumsum(text == "# ```r") > cumsum(text == "# ```") & text != "# ```r"
  scope <- new.env()
  eval(parse(text = sub("^#", "", text[is_code])), scope)
  values <- lapply(as.list(scope), function(v) if (inherits(v, "boot")) c(v$t0, apply(v$t, 2, sd)) else v)
  values <- Filter(function(v) is.numeric(v) && length(v) <= 10, values[sort(names(values))])
  answer(vignette, lapply(values, as.vector))
}
