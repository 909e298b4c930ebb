# Records R's answers for the tests:  Rscript tests/r/record.R [TOPIC ...]
# Each TOPIC.R beside this file calls answer(name, value); the values go to TOPIC.json.
# Needs R 4.5 with boot, caret, e1071, MASS and jsonlite.

suppressMessages({library(boot); library(splines); library(MASS)})
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
for (file in Sys.glob(file.path(here, "../../pyboot/datasets/*.csv"))) {
  assign(sub(".csv", "", basename(file), fixed = TRUE), read.csv(file, stringsAsFactors = TRUE))
}

topics <- commandArgs(trailingOnly = TRUE)
if (!length(topics)) topics <- setdiff(sub(".R$", "", dir(here, "[.]R$")), "record")
for (topic in topics) {
  lines <- character()
  answer <- function(name, value) {
    json <- jsonlite::toJSON(value, digits = I(15), na = "null", auto_unbox = TRUE)
    lines <<- c(lines, paste0(jsonlite::toJSON(name, auto_unbox = TRUE), ": ", json))
  }
  RNGkind("Mersenne-Twister", "Inversion", "Rejection")
  suppressWarnings(source(file.path(here, paste0(topic, ".R")), local = new.env()))
  writeLines(c("{", paste(lines, collapse = ",\n"), "}"), file.path(here, paste0(topic, ".json")))
}
