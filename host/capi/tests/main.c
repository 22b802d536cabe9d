// Makes every call of the C API, on the device that warpiter_device_best picks.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpiter.h>

#define CHECK(holds)                                                                            \
  do {                                                                                          \
    if (!(holds)) {                                                                             \
      fprintf(stderr, "line %d: %s\nlast error: %s\n", __LINE__, #holds, warpiter_last_error()); \
      exit(1);                                                                                  \
    }                                                                                           \
  } while (0)
#define OK(call) CHECK((call) == WARPITER_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(warpiter_last_error(), words))
#define SIZES(...) ((const size_t[]){__VA_ARGS__})
#define HAS(array, ...) CHECK(has(array, (const int32_t[]){__VA_ARGS__}, sizeof((const int32_t[]){__VA_ARGS__})))

static warpiter_device *device, *cpu;
static warpiter_stream *stream;
static bool is_cuda;

static warpiter_array *on_host(const int32_t *items, size_t len, bool is_writable) {
  warpiter_array *array;
  OK(warpiter_array_wrap(cpu, items, WARPITER_INT32, 1, &len, NULL, is_writable, &array));
  return array;
}

static warpiter_array *upload(const int32_t *items, size_t len) {
  warpiter_array *array, *source = on_host(items, len, false);
  OK(warpiter_array_new(stream, WARPITER_INT32, 1, &len, &array));
  OK(warpiter_copy(stream, source, array));
  warpiter_array_free(source);
  return array;
}

static bool has(const warpiter_array *array, const int32_t *expected, size_t bytes) {
  int32_t found[16] = {0};
  warpiter_array_info info;
  warpiter_array *target;
  OK(warpiter_array_describe(array, &info));
  OK(warpiter_array_wrap(cpu, found, WARPITER_INT32, info.rank, info.shape, NULL, true, &target));
  OK(warpiter_copy(stream, array, target));
  warpiter_array_free(target);
  return memcmp(found, expected, bytes) == 0;
}

static void devices(void) {
  char *name;
  void *handle;
  warpiter_device *other = cpu;
  warpiter_stream *adopted;
  CHECK(strchr(warpiter_version(), '.') && !*warpiter_last_error());
  OK(warpiter_device_name(cpu, &name));
  CHECK(strcmp(name, "cpu") == 0);
  warpiter_text_free(name);
  FAILS(warpiter_device_cuda(1000, &other), WARPITER_UNSUPPORTED, "no CUDA device 1000");
  CHECK(other == NULL);
  FAILS(warpiter_device_from_context(NULL, &other), WARPITER_BAD_ARGUMENT, "null");
  OK(warpiter_stream_cuda_handle(stream, &handle));
  CHECK((handle != NULL) == is_cuda);
  FAILS(warpiter_stream_from_cuda(cpu, handle, &adopted), WARPITER_UNSUPPORTED, "needs a GPU");
  if (is_cuda) {
    warpiter_array *array;
    OK(warpiter_stream_from_cuda(device, NULL, &adopted));
    OK(warpiter_array_new(adopted, WARPITER_INT32, 1, SIZES(2), &array));
    OK(warpiter_fill(adopted, array, &(int32_t){4}));
    HAS(array, 4, 4);
    warpiter_array_free(array);
    warpiter_stream_free(adopted);
  }
}

static void copies(void) {
  const int32_t items[] = {0, 1, 2, 3, 4, 5};
  warpiter_array *source, *matrix, *turned, *twice;
  warpiter_array_info info;
  // Rows go upwards from the last.
  OK(warpiter_array_wrap(cpu, items + 3, WARPITER_INT32, 2, SIZES(2, 3), (ptrdiff_t[]){-3, 1}, false, &source));
  OK(warpiter_array_new(stream, WARPITER_INT32, 2, SIZES(3, 2), &matrix));
  HAS(matrix, 0, 0, 0, 0, 0, 0);
  OK(warpiter_array_permute(matrix, SIZES(1, 0), &turned));
  OK(warpiter_array_describe(turned, &info));
  CHECK(info.dtype == WARPITER_INT32 && info.rank == 2 && info.shape[1] == 3 && info.strides[1] == 2);
  OK(warpiter_copy(stream, source, turned));
  HAS(matrix, 3, 0, 4, 1, 5, 2);

  FAILS(warpiter_copy(stream, source, matrix), WARPITER_BAD_ARGUMENT, "[2, 3] does not fit the shape [3, 2]");
  FAILS(warpiter_copy(stream, turned, source), WARPITER_BAD_ARGUMENT, "read-only");
  OK(warpiter_array_wrap(device, info.data, WARPITER_INT32, 2, SIZES(2, 3), (ptrdiff_t[]){0, 1}, true, &twice));
  FAILS(warpiter_copy(stream, source, twice), WARPITER_BAD_ARGUMENT, "one address twice");
  warpiter_array_free(twice);
  FAILS(warpiter_array_new(stream, 99, 0, NULL, &twice), WARPITER_BAD_ARGUMENT, "no dtype 99");
  FAILS(warpiter_array_new(stream, WARPITER_INT8, 33, SIZES(1), &twice), WARPITER_BAD_ARGUMENT, "33 axes");
  FAILS(warpiter_array_new(stream, WARPITER_INT8, 2, SIZES(SIZE_MAX, 2), &twice), WARPITER_BAD_ARGUMENT, "overflows");
  FAILS(warpiter_array_new(stream, WARPITER_INT8, 1, SIZES((size_t)1 << 60), &twice), WARPITER_OUT_OF_MEMORY, "bytes");
  FAILS(warpiter_array_wrap(cpu, NULL, WARPITER_INT8, 0, NULL, NULL, true, &twice), WARPITER_BAD_ARGUMENT, "null");
  // The memory lasts as long as any handle.
  warpiter_array_free(matrix);
  HAS(turned, 3, 4, 5, 0, 1, 2);
  warpiter_array_free(turned);
  warpiter_array_free(source);
}

static void algorithms(void) {
  warpiter_array *x = upload((int32_t[]){3, -1, 3, 8}, 4), *y = upload((int32_t[]){0, 1, 2, 3}, 4), *floats;
  warpiter_array *z = upload((int32_t[]){0, 0, 0, 0}, 4);
  OK(warpiter_reduce(stream, x, z, WARPITER_PLUS, &(int32_t){100}));
  HAS(z, 113, 0, 0, 0);
  OK(warpiter_reduce(stream, x, z, WARPITER_MINIMUM, NULL));
  HAS(z, -1, 0, 0, 0);
  OK(warpiter_inclusive_scan(stream, x, z, WARPITER_MULTIPLIES, NULL));
  HAS(z, 3, -3, -9, -72);
  OK(warpiter_exclusive_scan(stream, x, z, WARPITER_PLUS, &(int32_t){10}));
  HAS(z, 10, 13, 12, 15);
  OK(warpiter_binary_transform(stream, z, x, z, WARPITER_DIVIDES));
  HAS(z, 3, -13, 4, 1);
  OK(warpiter_unary_transform(stream, z, z, WARPITER_NEGATE));
  OK(warpiter_sort(stream, z, z, false));
  HAS(z, -4, -3, -1, 13);
  OK(warpiter_sort_pairs(stream, x, z, y, y, true));
  HAS(z, 8, 3, 3, -1);
  HAS(y, 3, 0, 2, 1);

  OK(warpiter_array_new(stream, WARPITER_FLOAT32, 1, SIZES(4), &floats));
  FAILS(warpiter_reduce(stream, floats, z, WARPITER_PLUS, NULL), WARPITER_BAD_TYPE, "float32 is not converted to int32");
  FAILS(warpiter_reduce(stream, floats, floats, WARPITER_BIT_OR, NULL), WARPITER_BAD_TYPE, "float32");
  FAILS(warpiter_reduce(stream, x, z, WARPITER_MINUS, NULL), WARPITER_BAD_ARGUMENT, "not associative");
  FAILS(warpiter_reduce(stream, x, z, 99, NULL), WARPITER_BAD_ARGUMENT, "no operator 99");
  FAILS(warpiter_exclusive_scan(stream, x, z, WARPITER_PLUS, NULL), WARPITER_BAD_ARGUMENT, "`init` is null");
  FAILS(warpiter_unary_transform(stream, x, z, WARPITER_PLUS), WARPITER_BAD_TYPE, "takes 2 arguments");
  HAS(z, 8, 3, 3, -1);
  OK(warpiter_stream_synchronize(stream));
  warpiter_array_free(floats);
  warpiter_array_free(x);
  warpiter_array_free(y);
  warpiter_array_free(z);
}

#define ARRAY(...) upload((const int32_t[]){__VA_ARGS__}, sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t))
#define FREE_ALL(...)                                                                     \
  do {                                                                                    \
    warpiter_array *all[] = {__VA_ARGS__};                                                \
    for (size_t k = 0; k < sizeof all / sizeof *all; k++) warpiter_array_free(all[k]);    \
  } while (0)

static void selections(void) {
  warpiter_array *x = ARRAY(3, -1, 3, 8), *y = ARRAY(0, 0, 0, 0), *z = ARRAY(0, 0, 0, 0), *rest = ARRAY(0, 0, 0, 0);
  warpiter_array *two = ARRAY(0, 0), *few = ARRAY(3, 5), *six = ARRAY(0, 0, 0, 0, 0, 0);
  OK(warpiter_select(stream, x, y, two, WARPITER_GREATER, &(int32_t){0}));
  HAS(y, 3, 3, 8, 0);
  HAS(two, 3, 0);
  FAILS(warpiter_select(stream, x, y, two, WARPITER_GREATER, NULL), WARPITER_BAD_ARGUMENT, "`value` is null");
  OK(warpiter_three_way_partition(stream, x, y, z, rest, two, WARPITER_LESS, &(int32_t){0}, WARPITER_BIT_AND, &(int32_t){1}));
  HAS(y, -1);
  HAS(z, 3, 3);
  HAS(rest, 8);
  HAS(two, 1, 2);
  OK(warpiter_histogram_even(stream, x, two, -2, 8));
  HAS(two, 1, 2);
  OK(warpiter_argsort(stream, x, y, false));
  HAS(y, 1, 0, 2, 3);
  OK(warpiter_top_k(stream, x, two, NULL, NULL, false));
  HAS(two, 8, 3);
  OK(warpiter_sort(stream, x, x, false));
  OK(warpiter_search(stream, x, few, two, false));
  HAS(two, 1, 3);
  OK(warpiter_merge(stream, x, few, six));
  HAS(six, -1, 3, 3, 3, 5, 8);
  OK(warpiter_set_operation(stream, x, few, six, two, WARPITER_DIFFERENCE));
  HAS(six, -1, 3, 8);
  HAS(two, 3);
  FREE_ALL(x, y, z, rest, two, few, six);
}

static void segments(void) {
  warpiter_array *x = ARRAY(4, 1, 3, 2), *keys = ARRAY(7, 7, 7, 9), *y = ARRAY(0, 0, 0, 0), *z = ARRAY(0, 0, 0, 0);
  warpiter_array *starts = ARRAY(2, 0), *ends = ARRAY(4, 2), *two = ARRAY(0, 0), *square, *source;
  OK(warpiter_segmented_reduce(stream, x, starts, ends, two, WARPITER_MULTIPLIES, &(int32_t){10}));
  HAS(two, 60, 40);
  OK(warpiter_segmented_sort(stream, x, starts, ends, y, NULL, NULL, false));
  HAS(y, 1, 4, 2, 3);
  OK(warpiter_reduce_by_key(stream, keys, x, y, z, two, WARPITER_PLUS));
  HAS(y, 7, 9);
  HAS(z, 8, 2);
  OK(warpiter_scan_by_key(stream, keys, x, y, WARPITER_PLUS, &(int32_t){0}));
  HAS(y, 0, 4, 5, 0);
  OK(warpiter_unique_by_key(stream, keys, y, x, z, two));
  HAS(z, 4, 2);
  FAILS(warpiter_unique_by_key(stream, keys, y, x, NULL, two), WARPITER_BAD_ARGUMENT, "`moved_values` is null");

  const int32_t items[] = {4, 1, 3, 2};
  OK(warpiter_array_wrap(cpu, items, WARPITER_INT32, 2, SIZES(2, 2), NULL, false, &source));
  OK(warpiter_array_new(stream, WARPITER_INT32, 2, SIZES(2, 2), &square));
  OK(warpiter_copy(stream, source, square));
  OK(warpiter_reduce_along(stream, square, two, 0, WARPITER_MAXIMUM, NULL));
  HAS(two, 4, 2);
  OK(warpiter_sort_along(stream, square, square, NULL, NULL, 0, false));
  OK(warpiter_scan_along(stream, square, square, -1, WARPITER_PLUS, NULL));
  HAS(square, 3, 4, 4, 6);
  OK(warpiter_with_fold(stream, square, square, NULL, 0, WARPITER_MINIMUM, WARPITER_MINUS));
  HAS(square, 0, 0, 1, 2);
  OK(warpiter_top_k_along(stream, x, two, NULL, NULL, 0, true));
  HAS(two, 1, 2);
  OK(warpiter_with_fold(stream, keys, keys, two, 0, WARPITER_PLUS, WARPITER_MULTIPLIES));
  HAS(keys, 7, 49, 7, 9);
  FREE_ALL(x, keys, y, z, starts, ends, two, square, source);
}

static void tables(void) {
  warpiter_array *keys = ARRAY(2, 0, 2), *values = ARRAY(1, 5, 3), *table = ARRAY(10, 10, 10), *count = ARRAY(0);
  warpiter_array *left = ARRAY(0, 0, 0, 0), *right = ARRAY(0, 0, 0, 0), *probes = ARRAY(7, 2, 0);
  warpiter_index *index;
  OK(warpiter_reduce_by_index(stream, keys, values, table, WARPITER_PLUS, false));
  HAS(table, 15, 10, 14);
  OK(warpiter_group_reduce(stream, keys, values, left, right, count, WARPITER_MAXIMUM, true));
  HAS(left, 0, 2);
  HAS(right, 5, 3);
  OK(warpiter_expand(stream, keys, left, right, count));
  HAS(left, 0, 0, 2, 2);
  HAS(right, 0, 1, 0, 1);
  OK(warpiter_index_build(stream, keys, &index));
  OK(warpiter_index_find(stream, index, probes, table));
  HAS(table, -1, 0, 1);
  OK(warpiter_index_join(stream, index, probes, NULL, NULL, count, false));
  HAS(count, 3);
  OK(warpiter_index_join(stream, index, probes, left, right, count, true));
  warpiter_index_free(index);
  HAS(left, 0, 1, 1, 2);
  HAS(right, -1, 0, 2, 1);
  FREE_ALL(keys, values, table, count, left, right, probes);
}

static void kernels(void) {
  const char ptx[] =
      ".version 7.0\n.target sm_70\n.address_size 64\n"
      ".visible .entry add(.param .u64 items, .param .u32 addend) {\n"
      "  .reg .b64 a; .reg .b32 t, v;\n"
      "  ld.param.u64 a, [items]; mov.u32 t, %tid.x; mad.wide.u32 a, t, 4, a;\n"
      "  ld.u32 v, [a]; ld.param.u32 t, [addend]; add.u32 v, v, t; st.u32 [a], v;\n"
      "}\n";
  warpiter_module *module;
  warpiter_kernel *add;
  warpiter_array *x = upload((int32_t[]){1, 2, 3}, 3);
  const warpiter_launch launch = {.grid = {1}, .block = {2}};
  warpiter_argument arguments[] = {{.array = x}, {.value = &(int32_t){10}, .bytes = 4}};
  OK(warpiter_module_new(ptx, strlen(ptx), &module));
  OK(warpiter_module_kernel(module, "add", &add));
  warpiter_module_free(module);
  if (is_cuda) {
    OK(warpiter_kernel_launch(stream, add, &launch, 2, arguments));
    HAS(x, 11, 12, 3);
    FAILS(warpiter_kernel_launch(stream, add, &launch, 1, arguments), WARPITER_BAD_TYPE, "takes 2 arguments");
    arguments[1].bytes = 2;
    FAILS(warpiter_kernel_launch(stream, add, &launch, 2, arguments), WARPITER_BAD_TYPE, "argument 1");
  } else {
    FAILS(warpiter_kernel_launch(stream, add, &launch, 2, arguments), WARPITER_UNSUPPORTED, "need a GPU");
  }
  warpiter_kernel_free(add);
  warpiter_array_free(x);
}

static size_t backwards(void *last, size_t index) { return *(size_t *)last - index / 2; }

// Fills each part with the index of its place.
static int number_part(void *calls, size_t part, const warpiter_stream *own, const warpiter_array *const *arrays) {
  ++*(int *)calls;
  return warpiter_fill(own, arrays[0], &(int32_t){(int32_t)part});
}

static void grids(void) {
  warpiter_place *places[4], *third;
  warpiter_grid *line, *square, *collapsed, *none;
  warpiter_partition *partition, *mapped;
  size_t rank, shape[WARPITER_MAX_GRID_RANK], owner, count, indices[8], last = 3;
  bool are_equal;
  FAILS(warpiter_device_split(device, 0, places), WARPITER_BAD_ARGUMENT, "not into 0");
  OK(warpiter_device_split(device, 4, places));
  OK(warpiter_grid_new(4, (const warpiter_place *const *)places, &line));
  OK(warpiter_grid_reshape(line, 3, SIZES(2, 1, 2), &square));
  OK(warpiter_grid_collapse_axes(square, 1, 2, &collapsed));
  OK(warpiter_grid_shape(collapsed, &rank, shape));
  CHECK(rank == 2 && shape[0] == 2 && shape[1] == 2);
  OK(warpiter_grid_place(collapsed, 2, &third));
  for (size_t k = 0; k < 4; k++) {
    OK(warpiter_place_equals(third, places[k], &are_equal));
    CHECK(are_equal == (k == 2));
    warpiter_place_free(places[k]);
  }
  warpiter_place_free(third);
  FAILS(warpiter_grid_place(line, 4, &third), WARPITER_BAD_ARGUMENT, "no place 4");
  FAILS(warpiter_grid_new(0, NULL, &none), WARPITER_BAD_ARGUMENT, "zero");
  FAILS(warpiter_grid_new(1, (const warpiter_place *[]){NULL}, &none), WARPITER_BAD_ARGUMENT, "`place` is null");
  FAILS(warpiter_grid_reshape(line, 0, NULL, &none), WARPITER_BAD_ARGUMENT, "1 to 4 axes");
  FAILS(warpiter_grid_reshape(line, 2, SIZES(((size_t)1 << 62) + 1, 4), &none), WARPITER_BAD_ARGUMENT, "overflows");
  FAILS(warpiter_grid_collapse_axes(square, 2, 1, &none), WARPITER_BAD_ARGUMENT, "2..1");

  const warpiter_split splits[] = {{.kind = WARPITER_SPLIT_BLOCKED}, {.kind = WARPITER_SPLIT_CYCLIC, .grid_axis = 1}};
  OK(warpiter_partition_new(collapsed, 2, SIZES(3, 3), splits, &partition));
  OK(warpiter_partition_owner(partition, SIZES(2, 1), &owner));
  CHECK(owner == 3);
  FAILS(warpiter_partition_owner(partition, SIZES(3, 0), &owner), WARPITER_BAD_ARGUMENT, "outside");
  warpiter_split by_mapper = {.kind = WARPITER_SPLIT_MAPPED, .context = &last};
  FAILS(warpiter_partition_new(line, 1, SIZES(8), &by_mapper, &mapped), WARPITER_BAD_ARGUMENT, "`mapper` is null");
  by_mapper.mapper = backwards;
  OK(warpiter_partition_new(line, 1, SIZES(8), &by_mapper, &mapped));
  OK(warpiter_partition_indices(mapped, 1, 0, &count, indices));
  CHECK(count == 2 && indices[0] == 4 && indices[1] == 5);

  warpiter_flow *flow;
  warpiter_data *data;
  warpiter_array *result;
  int calls = 0;
  OK(warpiter_flow_new(device, 0, &flow));
  OK(warpiter_flow_empty(flow, WARPITER_INT32, 2, SIZES(3, 3), &data));
  OK(warpiter_task_across(flow, partition, 1, &(warpiter_dependency){.data = data, .access = WARPITER_WRITE}, number_part, &calls));
  OK(warpiter_flow_wait(flow, data, &result));
  CHECK(calls == 4);
  HAS(result, 0, 1, 0, 0, 1, 0, 2, 3, 2);
  warpiter_flow_free(flow);
  warpiter_array_free(result);
  warpiter_data_free(data);
  warpiter_partition_free(mapped);
  warpiter_partition_free(partition);
  warpiter_grid_free(line);
  warpiter_grid_free(square);
  warpiter_grid_free(collapsed);
}

// Submits `output = left op right`. The output can be `left`.
static void combine(warpiter_flow *flow, const warpiter_place *place, warpiter_data *output, warpiter_data *left,
                    warpiter_op op, warpiter_data *right) {
  const warpiter_dependency dependencies[] = {
      {.data = right}, {.data = output, .access = output == left ? WARPITER_READ_WRITE : WARPITER_WRITE}, {.data = left}};
  const size_t count = output == left ? 2 : 3;
  warpiter_stream *own;
  warpiter_array *arrays[3];
  OK(warpiter_task_begin(flow, place, count, dependencies, &own, arrays));
  OK(warpiter_binary_transform(own, arrays[count - 1], arrays[0], arrays[1], op));
  FAILS(warpiter_flow_synchronize(flow), WARPITER_BAD_STATE, "task open");
  OK(warpiter_task_end(flow, NULL));
  FAILS(warpiter_fill(own, arrays[1], &(int32_t){0}), WARPITER_BAD_STATE, "has ended");
  warpiter_stream_free(own);
  for (size_t k = 0; k < count; k++) warpiter_array_free(arrays[k]);
}

// Adds its data to a total, and fails if that passes 10,000. Its first dependency is a token.
static int add_up(void *total, const warpiter_array *const *arrays) {
  warpiter_array_info info;
  CHECK(arrays[0] == NULL);
  OK(warpiter_array_describe(arrays[1], &info));
  return (*(int32_t *)total += *(int32_t *)info.data) > 10000 ? 7 : 0;
}

static void flows(uint32_t flags, bool is_on_stream) {
  int32_t item = 1, total = 0;
  warpiter_array *imported = on_host(&item, 1, true), *result;
  warpiter_flow *flow;
  warpiter_data *x, *three, *limit, *goes_on, *token;
  warpiter_graph *graph;
  warpiter_place *whole, *on_stream;
  warpiter_stream *behind;
  char *drawing;
  OK(is_on_stream ? warpiter_flow_on_stream(stream, flags, &flow) : warpiter_flow_new(device, flags, &flow));
  OK(warpiter_place_from_device(device, &whole));
  OK(warpiter_place_from_stream(stream, &on_stream));
  OK(warpiter_flow_import(flow, imported, &x));
  warpiter_array_free(imported);
  OK(warpiter_flow_full(flow, WARPITER_INT32, 1, SIZES(1), &(int32_t){3}, &three));
  OK(warpiter_flow_full(flow, WARPITER_INT32, 1, SIZES(1), &(int32_t){1000}, &limit));
  OK(warpiter_flow_empty(flow, WARPITER_BOOL, 1, SIZES(1), &goes_on));
  OK(warpiter_flow_token(flow, &token));

  OK(warpiter_flow_name_next(flow, "the first sum"));
  combine(flow, on_stream, x, x, WARPITER_PLUS, three); // 4
  OK(warpiter_scope_begin(flow));
  OK(warpiter_scope_begin_repeat(flow, 2));
  combine(flow, whole, x, x, WARPITER_PLUS, three); // 10
  OK(warpiter_scope_end(flow, NULL));
  FAILS(warpiter_flow_finalize(flow), WARPITER_BAD_STATE, "scope open");
  OK(warpiter_scope_end(flow, NULL));
  FAILS(warpiter_scope_begin_while(flow, x, 1), WARPITER_BAD_TYPE, "one bool");
  OK(warpiter_scope_begin_while(flow, goes_on, 100));
  combine(flow, NULL, x, x, WARPITER_MULTIPLIES, three); // 2430
  combine(flow, NULL, goes_on, x, WARPITER_LESS, limit);
  OK(warpiter_scope_end(flow, NULL));
  OK(warpiter_scope_begin(flow));
  combine(flow, NULL, x, x, WARPITER_MINUS, limit);
  OK(warpiter_scope_abandon(flow));
  FAILS(warpiter_scope_end(flow, NULL), WARPITER_BAD_STATE, "no scope");

  const warpiter_dependency reads[] = {{.data = token, .access = WARPITER_WRITE}, {.data = x}};
  OK(warpiter_scope_begin_graph(flow));
  combine(flow, NULL, x, x, WARPITER_PLUS, limit);
  OK(warpiter_task_on_host(flow, 2, reads, add_up, &total));
  OK(warpiter_scope_end(flow, &graph));
  OK(warpiter_flow_launch(flow, graph));
  OK(warpiter_flow_launch(flow, graph));
  OK(warpiter_flow_fence(flow, &behind));
  OK(warpiter_stream_synchronize(behind));
  CHECK(total == 3430 + 4430);
  if (flags & WARPITER_FLOW_TRACED) {
    OK(warpiter_flow_graphviz(flow, &drawing));
    CHECK(strstr(drawing, "the first sum") && strstr(drawing, "->"));
    warpiter_text_free(drawing);
  } else {
    FAILS(warpiter_flow_graphviz(flow, &drawing), WARPITER_BAD_STATE, "not traced");
  }

  OK(warpiter_task_on_host(flow, 2, reads, add_up, &total));
  FAILS(warpiter_flow_wait(flow, x, &result), WARPITER_TASK_FAILED, "returned 7");
  FAILS(warpiter_flow_finalize(flow), WARPITER_TASK_FAILED, "returned 7");
  CHECK(item == 4430);
  FAILS(warpiter_flow_launch(flow, graph), WARPITER_BAD_STATE, "finalized");
  warpiter_flow_free(flow);
  warpiter_graph_free(graph);
  warpiter_stream_free(behind);
  warpiter_place_free(whole);
  warpiter_place_free(on_stream);
  warpiter_data *all[] = {x, three, limit, goes_on, token};
  for (size_t k = 0; k < 5; k++) warpiter_data_free(all[k]);
}

static void failed_tasks(void) {
  warpiter_flow *flow;
  warpiter_data *x;
  warpiter_stream *own;
  warpiter_array *arrays[2];
  OK(warpiter_flow_new(device, 0, &flow));
  OK(warpiter_flow_empty(flow, WARPITER_INT32, 0, NULL, &x));
  const warpiter_dependency twice[] = {{.data = x, .access = WARPITER_WRITE}, {.data = x}};
  FAILS(warpiter_task_begin(flow, NULL, 2, twice, &own, arrays), WARPITER_BAD_ARGUMENT, "the same data");
  FAILS(warpiter_task_begin(flow, NULL, 1, twice + 1, &own, arrays), WARPITER_BAD_STATE, "before it has been written");
  OK(warpiter_task_begin(flow, NULL, 1, twice, &own, arrays));
  FAILS(warpiter_task_end(flow, "no luck"), WARPITER_TASK_FAILED, "task 0 (unnamed) failed: no luck");
  FAILS(warpiter_flow_synchronize(flow), WARPITER_TASK_FAILED, "no luck");
  warpiter_stream_free(own);
  warpiter_array_free(arrays[0]);
  // Freeing a flow ends what is open.
  OK(warpiter_scope_begin(flow));
  OK(warpiter_task_begin(flow, NULL, 1, twice, &own, arrays));
  warpiter_flow_free(flow);
  warpiter_stream_free(own);
  warpiter_array_free(arrays[0]);
  warpiter_data_free(x);
}

static void nulls(void) {
  warpiter_stream *none;
  FAILS(warpiter_stream_new(NULL, &none), WARPITER_BAD_ARGUMENT, "`device` is null");
  FAILS(warpiter_stream_new(device, NULL), WARPITER_BAD_ARGUMENT, "result is null");
  FAILS(warpiter_copy(stream, NULL, NULL), WARPITER_BAD_ARGUMENT, "`from` is null");
  FAILS(warpiter_kernel_launch(stream, NULL, NULL, 1, NULL), WARPITER_BAD_ARGUMENT, "`arguments` is null");
  FAILS(warpiter_task_end(NULL, NULL), WARPITER_BAD_ARGUMENT, "`flow` is null");
  warpiter_text_free(NULL);
  warpiter_device_free(NULL);
  warpiter_stream_free(NULL);
  warpiter_array_free(NULL);
  warpiter_module_free(NULL);
  warpiter_kernel_free(NULL);
  warpiter_place_free(NULL);
  warpiter_grid_free(NULL);
  warpiter_partition_free(NULL);
  warpiter_flow_free(NULL);
  warpiter_data_free(NULL);
  warpiter_graph_free(NULL);
}

int main(void) {
  OK(warpiter_device_best(&device));
  OK(warpiter_device_cpu(&cpu));
  OK(warpiter_device_is_cuda(device, &is_cuda));
  OK(warpiter_stream_new(device, &stream));
  devices();
  copies();
  algorithms();
  selections();
  segments();
  tables();
  kernels();
  grids();
  flows(0, false);
  flows(WARPITER_FLOW_TRACED, true);
  flows(WARPITER_FLOW_GRAPH | WARPITER_FLOW_TRACED, false);
  failed_tasks();
  nulls();
  warpiter_device_free(device);
  warpiter_device_free(cpu);
  warpiter_stream_free(stream);
  printf("the C API works on the %s\n", is_cuda ? "GPU" : "CPU");
  return 0;
}
