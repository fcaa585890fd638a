# Run hierinf with its defaults on the study that hierarchy_peer.py wrote to the folder given as the argument.
library(hierinf)
setwd(commandArgs(trailingOnly = TRUE)[1])
table <- read.delim("table.tsv")
chromosome <- readLines("chromosomes.txt")
calls <- readBin("calls.bin", "raw", nrow(table) * length(chromosome))
x <- matrix(as.numeric(calls), nrow(table), dimnames = list(NULL, paste0("v", seq_along(chromosome) - 1)))
populations <- model.matrix(~ factor(table$population))[, -1]
cpu <- function(expression) sum(system.time(expression)[1:2])

tree_seconds <- cpu(tree <- cluster_var(x, block = data.frame(colnames(x), chromosome)))
for (trait in setdiff(names(table), "population")) {
  if (file.exists(paste0(trait, ".txt"))) next
  set.seed(1)
  seconds <- cpu(fit <- test_hierarchy(x, table[[trait]], tree, clvar = populations, family = "gaussian"))
  groups <- Filter(function(members) !anyNA(members), fit$res.hierarchy$significant.cluster)
  lines <- vapply(groups, function(members) paste(sub("v", "", members), collapse = " "), "")
  writeLines(c(tree_seconds + seconds, lines), paste0(trait, ".txt"))
}
