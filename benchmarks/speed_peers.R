# The R peers of each timed job. Reads the table and the tuning effort as JSON; prints minimum milliseconds as JSON.
Sys.setenv(TZ = "UTC")
suppressPackageStartupMessages({
  library(glmnet); library(rpart); library(randomForest); library(nnet); library(caret)
})
options(warn = -1)
task <- jsonlite::fromJSON(file("stdin"), simplifyMatrix = TRUE)
x <- task$x
colnames(x) <- paste0("x", seq_len(ncol(x)))
y <- task$y
frame <- data.frame(y = y, x)
log_frame <- log(frame)
effort <- task$effort
# From here on, x and y are in the form that form=auto selected, which is the same for every method.
if (any(vapply(effort, function(method_effort) method_effort$selects_logs, TRUE))) {
  x <- log(x)
  y <- log(y)
}
auto_frame <- data.frame(y = y, x)
fold_numbers <- task$fold_indexes + 1

run_glmnet <- function(alpha, count) {
  predict(cv.glmnet(x, y, alpha = alpha, nlambda = count, foldid = fold_numbers), x[1, , drop = FALSE])
}

run_nnet <- function(method_effort) {
  inputs <- scale(x)
  target <- scale(y)
  fit_network <- function(row_indexes, decay) {
    nnet(inputs[row_indexes, ], target[row_indexes], size = method_effort$settings$nodes, decay = decay, linout = TRUE, trace = FALSE, maxit = 1000)
  }
  for (decay in method_effort$decays) for (held_out in method_effort$held_out) {
    row_indexes <- as.integer(strsplit(held_out, " ")[[1]]) + 1
    sum((predict(fit_network(-row_indexes, decay), inputs[row_indexes, ]) - target[row_indexes])^2)
  }
  replicate(method_effort$settings$starts, predict(fit_network(seq_along(y), method_effort$settings$decay), inputs[1, ]))
}

compare_methods <- function() {
  control <- trainControl(index = lapply(1:10, function(fold) which(fold_numbers != fold)), method = "cv")
  for (method in c("lm", "glmnet", "knn", "rpart", "rf", "svmLinear")) {
    train(y ~ ., log_frame, method = method, trControl = control, preProcess = c("center", "scale"))
  }
  train(y ~ ., log_frame, method = "nnet", trControl = control, preProcess = c("center", "scale"), linout = TRUE, trace = FALSE)
}

jobs <- list(
  OLS = list(lm = function() predict(lm(y ~ ., frame), frame[1, ])),
  MUPE = list(glm = function() predict(glm(exp(y) ~ ., Gamma("log"), log_frame), log_frame[1, ])),
  RIDGE = list(glmnet = function() run_glmnet(0, effort$RIDGE$count)),
  LASSO = list(glmnet = function() run_glmnet(1, effort$LASSO$count)),
  ENET = list(glmnet = function() lapply(c(0.1, 0.5, 0.9), run_glmnet, effort$ENET$count %/% 3)),
  TREE = list(rpart = function() {
    tree <- rpart(y ~ ., auto_frame, xval = 5, cp = 0, minbucket = effort$TREE$settings$leaf, maxdepth = max(effort$TREE$values), maxcompete = 0, maxsurrogate = 0)
    predict(prune(tree, tree$cptable[which.min(tree$cptable[, "xerror"]), "CP"]), auto_frame[1, ])
  }),
  FOREST = list(randomForest = function() predict(randomForest(x, y, mtry = effort$FOREST$settings$tries), x[1, ])),
  NEURAL = list(nnet = function() run_nnet(effort$NEURAL)),
  COMPARE = list(caret = compare_methods)
)

time_job <- function(job) {
  durations <- c()
  while (length(durations) < task$max_runs && (length(durations) < 2 && sum(durations) < 5 * task$time_budget_seconds || sum(durations) < task$time_budget_seconds)) {
    start_time <- Sys.time()
    job()
    durations <- c(durations, as.numeric(Sys.time() - start_time, units = "secs"))
  }
  1000 * min(durations)
}

# caret prints notes on small tables, which would corrupt the JSON on standard output.
sink(stderr())
timings <- lapply(jobs[intersect(names(jobs), task$jobs)], function(peers) lapply(peers, time_job))
sink()
cat(jsonlite::toJSON(timings, auto_unbox = TRUE))
