// Every mistake ends in a status and a reason, and threads can share a model.
//
//   failures RATING_MODEL CLASSIFIER OTHER_FILE

#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "factorwood.h"

static FactorwoodError error;

#define FAILS(call, status, reason)             \
  assert((call) == FACTORWOOD_STATUS_##status); \
  assert(strstr(error.message, reason))

static const FactorwoodCell PAIR[] = {{"user", "u1", 0}, {"item", NULL, 3}};
static const FactorwoodRow ROW = {PAIR, 2};
static double expected;

static void *score_often(void *model) {
  for (int round = 0; round < 2000; round++) {
    double score;
    assert(factorwood_score(model, NULL, &ROW, 1, &score, 1, NULL) == FACTORWOOD_STATUS_OK);
    assert(score == expected);
  }
  return NULL;
}

int main(int argc, char **argv) {
  FactorwoodModel *model, *classifier;
  FactorwoodItem items[3];
  size_t found = 9;
  double scores[2];
  assert(argc == 4);

  FAILS(factorwood_load(NULL, &model, &error), BAD_ARGUMENT, "path is a null pointer");
  FAILS(factorwood_load(argv[1], NULL, &error), BAD_ARGUMENT, "model is a null pointer");
  FAILS(factorwood_load("no such file", &model, &error), IO, "no such file");
  FAILS(factorwood_load(argv[3], &model, &error), BAD_MODEL, "not a factorwood model file");
  assert(model == NULL && factorwood_describe(NULL) == NULL && factorwood_outputs(NULL) == 0);
  factorwood_free(NULL);
  assert(factorwood_load(argv[1], &model, &error) == FACTORWOOD_STATUS_OK && !error.message[0]);
  assert(factorwood_load(argv[2], &classifier, NULL) == FACTORWOOD_STATUS_OK);

  const FactorwoodCell not_text[] = {{"user", "\xff", 0}}, unnamed[] = {{NULL, "u1", 0}};
  const FactorwoodRow bad[] = {{not_text, 1}, {unnamed, 1}, {NULL, 1}, {PAIR, 1}};
  FAILS(factorwood_score(NULL, NULL, &ROW, 1, scores, 2, &error), BAD_ARGUMENT, "model");
  FAILS(factorwood_score(model, NULL, NULL, 1, scores, 2, &error), BAD_ARGUMENT, "rows");
  FAILS(factorwood_score(model, NULL, &ROW, SIZE_MAX, scores, 2, &error), BAD_ARGUMENT, "length");
  FAILS(factorwood_score(model, NULL, &ROW, 1, NULL, 2, &error), BAD_ARGUMENT, "scores");
  FAILS(factorwood_score(classifier, NULL, &ROW, 1, scores, 1, &error), BAD_ARGUMENT, "needs 2");
  FAILS(factorwood_score(model, NULL, bad, 1, scores, 2, &error), BAD_ARGUMENT, "not UTF-8");
  FAILS(factorwood_score(model, NULL, bad + 1, 1, scores, 2, &error), BAD_ARGUMENT, "column");
  FAILS(factorwood_score(model, NULL, bad + 2, 1, scores, 2, &error), BAD_ARGUMENT, "cells");
  FAILS(factorwood_score(model, NULL, bad + 3, 1, scores, 2, &error), BAD_INPUT, "\"item\"");
  assert(factorwood_score(model, NULL, NULL, 0, NULL, 0, &error) == FACTORWOOD_STATUS_OK);

  FAILS(factorwood_recommend(classifier, "u1", NULL, items, 3, &found, &error), UNSUPPORTED, "lists");
  assert(found == 0);
  FAILS(factorwood_recommend(model, NULL, NULL, items, 3, &found, &error), BAD_ARGUMENT, "an id");
  FAILS(factorwood_recommend(model, "u1", NULL, NULL, 3, &found, &error), BAD_ARGUMENT, "items");
  FAILS(factorwood_similar(model, "3", NULL, items, 3, NULL, &error), BAD_ARGUMENT, "found");
  assert(factorwood_similar(model, "new", NULL, items, 3, &found, NULL) == FACTORWOOD_STATUS_OK);
  assert(found == 0);

  pthread_t threads[4];
  assert(factorwood_score(model, NULL, &ROW, 1, &expected, 1, NULL) == FACTORWOOD_STATUS_OK);
  for (int at = 0; at < 4; at++) assert(!pthread_create(&threads[at], NULL, score_often, model));
  for (int at = 0; at < 4; at++) assert(!pthread_join(threads[at], NULL));

  factorwood_free(classifier);
  factorwood_free(model);
  puts("ok");
  return 0;
}
