// Prints what a model answers, for test_c_interface.py to compare with Python.
//
//   ask FILE describe
//   ask FILE score CONTEXT ROW...   each is pairs of COLUMN and =TEXT or #NUMBER, and then ;
//   ask FILE recommend USER | similar ITEM | history ITEM... | among USER EXCLUDED CANDIDATE...

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "factorwood.h"

enum { LIST_LENGTH = 5 };

static FactorwoodError error;

static void check(FactorwoodStatus status) {
  if (status != FACTORWOOD_STATUS_OK) {
    fprintf(stderr, "status %d: %s\n", status, error.message);
    exit(1);
  }
}

static void score(const FactorwoodModel *model, const char *const *words, size_t count) {
  FactorwoodCell *cells = calloc(count, sizeof *cells), *next = cells;
  FactorwoodRow *rows = calloc(count + 1, sizeof *rows), *row = rows;
  row->cells = cells;
  for (size_t at = 0; at < count; at++) {
    if (strcmp(words[at], ";") == 0) {
      (++row)->cells = next;
      continue;
    }
    next->column = words[at++];
    next->text = words[at][0] == '=' ? words[at] + 1 : NULL;
    next->number = strtod(words[at] + 1, NULL);
    next++;
    row->length++;
  }
  size_t candidates = (size_t)(row - rows) - 1, length = candidates * factorwood_outputs(model);
  double *scores = malloc(length * sizeof *scores);
  check(factorwood_score(model, rows[0].length ? rows : NULL, rows + 1, candidates, scores, length,
                         &error));
  for (size_t at = 0; at < length; at++) printf("%.17g\n", scores[at]);
  free(scores);
  free(rows);
  free(cells);
}

static void list(const FactorwoodModel *model, const char *what, const char *const *ids,
                 size_t count) {
  FactorwoodItem items[LIST_LENGTH];
  size_t found;
  if (strcmp(what, "similar") == 0) {
    check(factorwood_similar(model, ids[0], NULL, items, LIST_LENGTH, &found, &error));
  } else if (strcmp(what, "history") == 0) {
    check(factorwood_recommend_for(model, ids, count, NULL, items, LIST_LENGTH, &found, &error));
  } else {
    FactorwoodListOptions options = {0};
    if (strcmp(what, "among") == 0) {
      options = (FactorwoodListOptions){ids + 1, count - 1, ids + 1, 1, 1};
    }
    check(factorwood_recommend(model, ids[0], &options, items, LIST_LENGTH, &found, &error));
  }
  for (size_t at = 0; at < found; at++) {
    printf("%.*s %.17g\n", (int)items[at].id_length, items[at].id, items[at].score);
  }
}

int main(int argc, char **argv) {
  FactorwoodModel *model;
  const char *const *words = (const char *const *)argv + 3;
  if (argc < 3) return 2;
  check(factorwood_load(argv[1], &model, &error));
  if (strcmp(argv[2], "describe") == 0) {
    puts(factorwood_describe(model));
  } else if (strcmp(argv[2], "score") == 0) {
    score(model, words, (size_t)argc - 3);
  } else {
    list(model, argv[2], words, (size_t)argc - 3);
  }
  factorwood_free(model);
  return 0;
}
