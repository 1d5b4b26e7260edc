/* The C interface of factorwood. docs/c-interface.md is its guide.
 *
 * `make header` generates this file from the Rust sources beside it. */

#ifndef FACTORWOOD_H
#define FACTORWOOD_H

#include <stddef.h>

// How a call ended.
typedef enum FactorwoodStatus {
  // It succeeded.
  FACTORWOOD_STATUS_OK = 0,
  // A pointer is null, text is not UTF-8, or a length is wrong.
  FACTORWOOD_STATUS_BAD_ARGUMENT = 1,
  // A column is absent, or a value doesn't fit its column.
  FACTORWOOD_STATUS_BAD_INPUT = 2,
  // The file could not be read.
  FACTORWOOD_STATUS_IO = 3,
  // The file is not a whole model that this release can open.
  FACTORWOOD_STATUS_BAD_MODEL = 4,
  // This kind of model can't do that.
  FACTORWOOD_STATUS_UNSUPPORTED = 5,
  // The work would not fit in memory.
  FACTORWOOD_STATUS_TOO_LARGE = 6,
  // A bug in factorwood stopped the call. The model can still be used.
  FACTORWOOD_STATUS_BUG = 7,
} FactorwoodStatus;

// A loaded model. It never changes, so any number of threads may use it at once.
typedef struct FactorwoodModel FactorwoodModel;

// Receives the reason for a failure. Every function takes a null pointer in its place too.
typedef struct FactorwoodError {
  // UTF-8 that ends in a zero byte. It is empty after a success.
  char message[512];
} FactorwoodError;

// Which items a list may hold. All zeros, like a null pointer, give the defaults.
typedef struct FactorwoodListOptions {
  // The ids to choose from, or null for all.
  const char *const *candidates;
  // How many candidates there are.
  size_t candidates_length;
  // The ids to leave out.
  const char *const *exclude;
  // How many of those there are.
  size_t exclude_length;
  // Positive to list items that the user has had, negative to leave them out, and 0 for the
  // model's default.
  int include_seen;
} FactorwoodListOptions;

// An item of a list.
typedef struct FactorwoodItem {
  // Its id as text, which belongs to the model. It does not end in a zero byte.
  const char *id;
  // The bytes of the id.
  size_t id_length;
  // Its score.
  double score;
} FactorwoodItem;

// One value of a row.
typedef struct FactorwoodCell {
  // The column's name. Neighbouring cells of one name are the items of a list.
  const char *column;
  // The value as a file would have it, or null to use `number`. Empty text is a missing value.
  const char *text;
  // NaN is a missing value. Give an id beyond 2^53 as text.
  double number;
} FactorwoodCell;

// The cells of a row, in any order. A column that the model doesn't read is ignored.
typedef struct FactorwoodRow {
  // The first cell.
  const struct FactorwoodCell *cells;
  // How many there are.
  size_t length;
} FactorwoodRow;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Opens a model file into `*model`, which is null after a failure.
enum FactorwoodStatus factorwood_load(const char *path,
                                      struct FactorwoodModel **model,
                                      struct FactorwoodError *error);

// Frees a model, once no thread uses it. A null pointer is ignored.
void factorwood_free(struct FactorwoodModel *model);

// The model's `kind`, `classes` and `columns` as a JSON object, or null for a null pointer. The
// text belongs to the model.
const char *factorwood_describe(const struct FactorwoodModel *model);

// How many scores a row gets: one for each class, or one value. It is 0 for a null pointer.
size_t factorwood_outputs(const struct FactorwoodModel *model);

// Writes a user's best items to `items`, which has room for `n`, and their number to `*found`. The
// model must be a rating model or a recommender. An unknown user gets popular items.
enum FactorwoodStatus factorwood_recommend(const struct FactorwoodModel *model,
                                           const char *user,
                                           const struct FactorwoodListOptions *options,
                                           struct FactorwoodItem *items,
                                           size_t n,
                                           size_t *found,
                                           struct FactorwoodError *error);

// Like `factorwood_recommend`, for someone who has taken the items of `history`, oldest first. The
// model must be a recommender.
enum FactorwoodStatus factorwood_recommend_for(const struct FactorwoodModel *model,
                                               const char *const *history,
                                               size_t history_length,
                                               const struct FactorwoodListOptions *options,
                                               struct FactorwoodItem *items,
                                               size_t n,
                                               size_t *found,
                                               struct FactorwoodError *error);

// Like `factorwood_recommend`, for the items that are most like `item`. An unknown one has none.
enum FactorwoodStatus factorwood_similar(const struct FactorwoodModel *model,
                                         const char *item,
                                         const struct FactorwoodListOptions *options,
                                         struct FactorwoodItem *items,
                                         size_t n,
                                         size_t *found,
                                         struct FactorwoodError *error);

// Scores `count` rows on the calling thread. `scores` must have room for `scores_length` numbers,
// at least `count` times `factorwood_outputs(model)`, and gets them row after row.
//
// `context` is null, or has the columns that all the rows share and leave out. That is faster than
// repeating them.
enum FactorwoodStatus factorwood_score(const struct FactorwoodModel *model,
                                       const struct FactorwoodRow *context,
                                       const struct FactorwoodRow *rows,
                                       size_t count,
                                       double *scores,
                                       size_t scores_length,
                                       struct FactorwoodError *error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FACTORWOOD_H */
