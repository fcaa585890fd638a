# Timed calls of glmnet or hdi, as joint_peers.py makes them. Usage: Rscript joint_peers.R PEER FOLDER
given <- commandArgs(trailingOnly = TRUE)
load <- function(name) readBin(file.path(given[2], name), "double", file.size(file.path(given[2], name)) / 8)
y <- load("y")
x <- matrix(load("x"), length(y))
colnames(x) <- seq_len(ncol(x))
penalties <- load("penalties")
suppressMessages(library(if (given[1] == "glmnet") "glmnet" else "hdi", character.only = TRUE))
set.seed(0)
call <- switch(given[1],
  glmnet = function() {
    glmnet.control(fdev = 0, devmax = 1)
    glmnet(x, y, lambda = penalties, standardize = FALSE, thresh = as.numeric(setting), maxit = 1e7)
  },
  desparsified = function() lasso.proj(x, y),
  ridge = function() ridge.proj(x, y, suppress.grouptesting = TRUE),
  `multi-split` = function() multi.split(x, y),
  stability = function() stability(x, y, EV = 1)
)
input <- file("stdin", "r")
while (length(setting <- readLines(input, 1))) {
  seconds <- c()
  while (sum(seconds) < 1 && length(seconds) < 5) seconds <- c(seconds, sum(system.time(fit <- call())[1:2]))
  if (given[1] == "glmnet") writeBin(as.vector(as.matrix(fit$beta)), file.path(given[2], "solution"))
  cat(min(seconds), "\n")
  flush(stdout())
}
