// warpiter's C API. `cargo xtask c-header` writes this file.
//
// - A call that fails returns a status other than WARPITER_OK, and warpiter_last_error() then says why.
// - A pointer that is null is an error, unless its call says what null means. A list of no items can be null.
// - A handle that a call writes through a pointer is yours to free, in any order. It is null if the call has failed.
//   Freeing null does nothing. Handles that a callback gets last until it returns.
// - Handles can be used from any thread. A flow takes one call at a time.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The most axes that an array can have.
#define WARPITER_MAX_RANK 32

// Tasks outside any scope are recorded and launched as CUDA graphs, and not put on streams.
#define WARPITER_FLOW_GRAPH 1

// The flow keeps its tasks' names and edges, for warpiter_flow_graphviz.
#define WARPITER_FLOW_TRACED 2

// The most axes that a grid can have.
#define WARPITER_MAX_GRID_RANK 4

// How a call has ended. Later versions can add more.
typedef enum {
  // The call has succeeded.
  WARPITER_OK = 0,
  // An argument is null, out of range, or does not fit the others.
  WARPITER_BAD_ARGUMENT = 1,
  // The types of arrays, operators or a kernel's arguments do not fit.
  WARPITER_BAD_TYPE = 2,
  // The call does not suit the state of a flow or a task.
  WARPITER_BAD_STATE = 3,
  // There is no such device, or it cannot do this.
  WARPITER_UNSUPPORTED = 4,
  // Memory ran out.
  WARPITER_OUT_OF_MEMORY = 5,
  // A kernel could not be compiled or loaded.
  WARPITER_BAD_KERNEL = 6,
  // A task has failed.
  WARPITER_TASK_FAILED = 7,
  // The driver or a kernel has failed.
  WARPITER_DEVICE_FAILED = 8,
  // The library has a fault.
  WARPITER_INTERNAL_ERROR = 9,
} warpiter_status;

// Items of one type, with a shape and strides. Jobs on one handle, and on those made from it, are ordered across streams.
typedef struct warpiter_array warpiter_array;

// An array that a flow keeps wherever its tasks need it, or a token.
typedef struct warpiter_data warpiter_data;

// A GPU, or the CPU.
typedef struct warpiter_device warpiter_device;

// Takes tasks in order, and runs each when its data is ready.
typedef struct warpiter_flow warpiter_flow;

// Tasks that their flow can launch any number of times.
typedef struct warpiter_graph warpiter_graph;

// A list of places with a shape, in C order.
typedef struct warpiter_grid warpiter_grid;

// The rows that have each key of a column.
typedef struct warpiter_index warpiter_index;

// A kernel of a module.
typedef struct warpiter_kernel warpiter_kernel;

// PTX, a cubin or a fatbin. It is loaded on each GPU that launches one of its kernels.
typedef struct warpiter_module warpiter_module;

// An array's shape, cut into a part for each place of a grid.
typedef struct warpiter_partition warpiter_partition;

// Where a task runs: a device, a share of one, or a stream.
typedef struct warpiter_place warpiter_place;

// A queue of jobs on one device. On the CPU, a job is done when its call returns.
typedef struct warpiter_stream warpiter_stream;

// The type of an array's items.
typedef uint32_t warpiter_dtype;

// Where an array's items are.
typedef struct {
  // The item whose coordinates are all zero, on the array's device.
  void *data;
  // The type of each.
  warpiter_dtype dtype;
  // The number of axes.
  size_t rank;
  // The extent of each axis.
  size_t shape[WARPITER_MAX_RANK];
  // The distance in items between neighbours along each.
  ptrdiff_t strides[WARPITER_MAX_RANK];
} warpiter_array_info;

// A built-in operator.
typedef uint32_t warpiter_op;

// How a kernel is launched. Fields that are zero have their defaults, but for `grid[0]` and `block[0]`.
typedef struct {
  // The blocks along x, y and z.
  size_t grid[3];
  // The threads of each.
  size_t block[3];
  // The blocks of a cluster.
  size_t cluster[3];
  // Each block's dynamic shared memory, which can be all that the device allows.
  size_t shared_bytes;
  // Whether all blocks run at once.
  bool is_cooperative;
} warpiter_launch;

// One of a kernel's arguments.
typedef struct {
  // If the array is not null, the kernel gets a pointer to its first item. An array on the host goes by way
  // of a dense copy.
  const warpiter_array *array;
  // Otherwise, the kernel gets what is here..
  const void *value;
  // ..which has this size.
  size_t bytes;
} warpiter_argument;

// Where index `i` of `n` goes, among `p` places.
typedef uint32_t warpiter_split_kind;

// How one axis of an array is shared among the places along one axis of a grid.
typedef struct {
  // The kind says which of the other fields are used.
  warpiter_split_kind kind;
  // The axis of the grid.
  size_t grid_axis;
  // The indices in a block.
  size_t block;
  // Gives an index's place.
  size_t (*mapper)(void *context, size_t index);
  // For the mapper.
  void *context;
} warpiter_split;

// Which items of two sorted arrays are kept.
typedef uint32_t warpiter_set;

// What a task does with a datum.
typedef uint32_t warpiter_access;

// Where a task wants its copy of a datum.
typedef uint32_t warpiter_data_place;

// One of a task's dependencies. Data that it writes can be named only once.
typedef struct {
  // Data or a token.
  const warpiter_data *data;
  // What the task does with it.
  warpiter_access access;
  // Where.
  warpiter_data_place place;
} warpiter_dependency;

// Puts one part's work on its stream, and returns 0 unless it has failed. `part` is the index of its place in the grid.
typedef int (*warpiter_part_body)(void *context,
                                  size_t part,
                                  const warpiter_stream *stream,
                                  const warpiter_array *const *arrays);

// Does a host task's work on arrays in the host's memory, and returns 0 unless it has failed. It cannot use a GPU.
typedef int (*warpiter_host_work)(void *context, const warpiter_array *const *arrays);

// A byte that is 0 or 1.
#define WARPITER_BOOL 0

// `uint8_t`
#define WARPITER_UINT8 1

// `uint16_t`
#define WARPITER_UINT16 2

// `uint32_t`
#define WARPITER_UINT32 3

// `uint64_t`
#define WARPITER_UINT64 4

// `int8_t`
#define WARPITER_INT8 5

// `int16_t`
#define WARPITER_INT16 6

// `int32_t`
#define WARPITER_INT32 7

// `int64_t`
#define WARPITER_INT64 8

// `__half`
#define WARPITER_FLOAT16 9

// `__nv_bfloat16`
#define WARPITER_BFLOAT16 10

// `float`
#define WARPITER_FLOAT32 11

// `double`
#define WARPITER_FLOAT64 12

// Two floats.
#define WARPITER_COMPLEX64 13

// Two doubles.
#define WARPITER_COMPLEX128 14

// `a + b`. Integers wrap.
#define WARPITER_PLUS 0

// `a - b`
#define WARPITER_MINUS 1

// `a * b`
#define WARPITER_MULTIPLIES 2

// `a / b`. An integer divided by 0 is 0.
#define WARPITER_DIVIDES 3

// `a % b`, or `fmod`.
#define WARPITER_MODULUS 4

// The lesser. It skips NaN.
#define WARPITER_MINIMUM 5

// The greater. It skips NaN.
#define WARPITER_MAXIMUM 6

// `a & b`
#define WARPITER_BIT_AND 7

// `a | b`
#define WARPITER_BIT_OR 8

// `a ^ b`
#define WARPITER_BIT_XOR 9

// `a && b`
#define WARPITER_LOGICAL_AND 10

// `a || b`
#define WARPITER_LOGICAL_OR 11

// `a == b`
#define WARPITER_EQUAL_TO 12

// `a != b`
#define WARPITER_NOT_EQUAL_TO 13

// `a < b`
#define WARPITER_LESS 14

// `a <= b`
#define WARPITER_LESS_EQUAL 15

// `a > b`
#define WARPITER_GREATER 16

// `a >= b`
#define WARPITER_GREATER_EQUAL 17

// `a`
#define WARPITER_IDENTITY 18

// `-a`
#define WARPITER_NEGATE 19

// `~a`
#define WARPITER_BIT_NOT 20

// `!a`
#define WARPITER_LOGICAL_NOT 21

// To all.
#define WARPITER_SPLIT_WHOLE 0

// To `i / ceil(n / p)`.
#define WARPITER_SPLIT_BLOCKED 1

// To `i % p`.
#define WARPITER_SPLIT_CYCLIC 2

// To `i / block % p`.
#define WARPITER_SPLIT_BLOCK_CYCLIC 3

// To `mapper(context, i)`, which is asked when the partition is made.
#define WARPITER_SPLIT_MAPPED 4

// Those that either has.
#define WARPITER_UNION 0

// Those that both have.
#define WARPITER_INTERSECTION 1

// Those that only the first has.
#define WARPITER_DIFFERENCE 2

// Those that only one has.
#define WARPITER_SYMMETRIC_DIFFERENCE 3

// The task reads the data. Readers can overlap.
#define WARPITER_READ 0

// The task overwrites the data, so nothing is fetched.
#define WARPITER_WRITE 1

// The task reads and writes the data.
#define WARPITER_READ_WRITE 2

// Across a grid, each place reads all of it.
#define WARPITER_READ_WHOLE 3

// Where the task runs.
#define WARPITER_DATA_AFFINE 0

// In pinned host memory.
#define WARPITER_DATA_HOST 1

// In managed memory.
#define WARPITER_DATA_MANAGED 2

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Frees the array. Memory from warpiter_array_new goes with its last handle, after the jobs that use it. If
// you have asked for its address, it goes after all the work on its GPU, and this call can wait for that.
void warpiter_array_free(warpiter_array *array);

// A new array of zeros in C order, on the stream's device.
warpiter_status warpiter_array_new(const warpiter_stream *stream,
                                   warpiter_dtype dtype,
                                   size_t rank,
                                   const size_t *shape,
                                   warpiter_array **array);

// Your own memory on a device, which must last until the jobs on it have ended. For the host's memory, give the CPU.
// `data` is the item whose coordinates are all zero. Strides count items and can be negative or zero; null means C order.
warpiter_status warpiter_array_wrap(const warpiter_device *device,
                                    const void *data,
                                    warpiter_dtype dtype,
                                    size_t rank,
                                    const size_t *shape,
                                    const ptrdiff_t *strides,
                                    bool is_writable,
                                    warpiter_array **array);

// Makes a view of the same memory, whose axis `i` is axis `order[i]` of `array`.
warpiter_status warpiter_array_permute(const warpiter_array *array, const size_t *order, warpiter_array **permuted);

// Says where the array's items are.
warpiter_status warpiter_array_describe(const warpiter_array *array, warpiter_array_info *info);

// Frees the device.
void warpiter_device_free(warpiter_device *device);

// GPU 0, or the CPU if there is none. WARPITER_DEVICE=cpu or cuda:N overrides the choice.
warpiter_status warpiter_device_best(warpiter_device **device);

// The CPU, whose memory is the host's.
warpiter_status warpiter_device_cpu(warpiter_device **device);

// The GPU with this number, in its primary context.
warpiter_status warpiter_device_cuda(size_t ordinal, warpiter_device **device);

// The GPU of a CUcontext, which must outlive all that is made with it.
warpiter_status warpiter_device_from_context(void *context, warpiter_device **device);

// Says whether the device is a GPU.
warpiter_status warpiter_device_is_cuda(const warpiter_device *device, bool *is_cuda);

// Gives the device's name, which warpiter_text_free frees.
warpiter_status warpiter_device_name(const warpiter_device *device, char **name);

// Frees the stream. Its jobs still finish.
void warpiter_stream_free(warpiter_stream *stream);

// A new stream.
warpiter_status warpiter_stream_new(const warpiter_device *device, warpiter_stream **stream);

// Runs jobs on your CUstream or cudaStream_t, where null is the legacy default stream. It must outlive this, and every
// flow and place that has been made from this. Jobs can be captured in your graphs.
warpiter_status warpiter_stream_from_cuda(const warpiter_device *device, void *cuda_stream, warpiter_stream **stream);

// Gives the stream's CUstream, for your own work. On the CPU that is null.
warpiter_status warpiter_stream_cuda_handle(const warpiter_stream *stream, void **cuda_stream);

// Waits for the stream's jobs.
warpiter_status warpiter_stream_synchronize(const warpiter_stream *stream);

// Frees the flow. If the flow has not been finalized, this call finalizes it, and prints any failure that has
// not been reported.
void warpiter_flow_free(warpiter_flow *flow);

// A flow whose tasks run on this device unless they name a place.
warpiter_status warpiter_flow_new(const warpiter_device *device, uint32_t flags, warpiter_flow **flow);

// A flow that starts after what is now on this stream, and ends on it. The stream can be under capture.
warpiter_status warpiter_flow_on_stream(const warpiter_stream *stream, uint32_t flags, warpiter_flow **flow);

// Frees the data. The call does not wait.
void warpiter_data_free(warpiter_data *data);

// Data with the items of an array, whose memory must last until the flow has ended. If the array is writable, tasks can
// write the data, and the array is up to date then.
warpiter_status warpiter_flow_import(const warpiter_flow *flow, const warpiter_array *array, warpiter_data **data);

// Data that a task must write before any reads it.
warpiter_status warpiter_flow_empty(const warpiter_flow *flow,
                                    warpiter_dtype dtype,
                                    size_t rank,
                                    const size_t *shape,
                                    warpiter_data **data);

// Data whose items are all the one at `value`.
warpiter_status warpiter_flow_full(const warpiter_flow *flow,
                                   warpiter_dtype dtype,
                                   size_t rank,
                                   const size_t *shape,
                                   const void *value,
                                   warpiter_data **data);

// Data with no bytes, which only orders tasks.
warpiter_status warpiter_flow_token(const warpiter_flow *flow, warpiter_data **token);

// Names the next task or scope, in errors and drawings.
warpiter_status warpiter_flow_name_next(const warpiter_flow *flow, const char *name);

// Begins a scope, whose tasks are recorded and then launched as one graph. Scopes nest. A recorded task's jobs can use only
// its own arrays.
warpiter_status warpiter_scope_begin(const warpiter_flow *flow);

// Begins a scope that runs `count` times on the device. Its tasks are at one place, and none is a host task.
warpiter_status warpiter_scope_begin_repeat(const warpiter_flow *flow, uint64_t count);

// Begins a scope whose tasks repeat until a pass leaves `condition`, which is one bool, false, or there have
// been `most` passes.
warpiter_status warpiter_scope_begin_while(const warpiter_flow *flow, const warpiter_data *condition, uint64_t most);

// Begins a scope that launches nothing, and that warpiter_scope_end makes into a graph.
warpiter_status warpiter_scope_begin_graph(const warpiter_flow *flow);

// Frees the graph.
void warpiter_graph_free(warpiter_graph *graph);

// Ends the innermost scope. Unless `graph` is null, that gets the scope's graph, or null if it was not begun as one.
warpiter_status warpiter_scope_end(const warpiter_flow *flow, warpiter_graph **graph);

// Ends the innermost scope, and launches nothing.
warpiter_status warpiter_scope_abandon(const warpiter_flow *flow);

// Submits one of the flow's graphs as a task.
warpiter_status warpiter_flow_launch(const warpiter_flow *flow, const warpiter_graph *graph);

// Launches what has been recorded, and gives a stream that is behind every task so far. It does not wait.
warpiter_status warpiter_flow_fence(const warpiter_flow *flow, warpiter_stream **stream);

// Waits for every task so far. If any has ever failed, the error is the first one's.
warpiter_status warpiter_flow_synchronize(const warpiter_flow *flow);

// Waits for every task so far, and gives a copy of the data on the host. It fails if a task has failed since the last
// wait, and after that only for data that depends on such a task.
warpiter_status warpiter_flow_wait(const warpiter_flow *flow, const warpiter_data *data, warpiter_array **array);

// A traced flow's tasks and their edges in Graphviz's language, for warpiter_text_free.
warpiter_status warpiter_flow_graphviz(const warpiter_flow *flow, char **text);

// Waits as warpiter_flow_synchronize does, and writes back what was imported. The flow then takes no more tasks.
warpiter_status warpiter_flow_finalize(const warpiter_flow *flow);

// Copies between two arrays of one type and shape, with any strides. They can overlap. One is on the stream's device,
// unless both are on the host. It has finished with the host's memory when it returns.
warpiter_status warpiter_copy(const warpiter_stream *stream, const warpiter_array *from, const warpiter_array *to);

// Sets every item to the one at `value`, which is on the host.
warpiter_status warpiter_fill(const warpiter_stream *stream, const warpiter_array *output, const void *value);

// Sets `output[i]` to `op input[i]`, in C order. In this and the jobs below, all arrays are on the stream's device and can
// overlap. Items are converted to the output's type, unless that would take a float to an integer or a number to a bool.
warpiter_status warpiter_unary_transform(const warpiter_stream *stream,
                                         const warpiter_array *input,
                                         const warpiter_array *output,
                                         warpiter_op op);

// Sets `output[i]` to `left[i] op right[i]`.
warpiter_status warpiter_binary_transform(const warpiter_stream *stream,
                                          const warpiter_array *left,
                                          const warpiter_array *right,
                                          const warpiter_array *output,
                                          warpiter_op op);

// Folds `init` and all of `input` into the first item of `output`. `init` is on the host and has the output's type, or is
// null if there is none. `op` is associative. It works in the common type of the input and the output, as scans do.
warpiter_status warpiter_reduce(const warpiter_stream *stream,
                                const warpiter_array *input,
                                const warpiter_array *output,
                                warpiter_op op,
                                const void *init);

// Sets `output[i]` to the fold of `init`, which can be null, and the items up to and with `input[i]`.
warpiter_status warpiter_inclusive_scan(const warpiter_stream *stream,
                                        const warpiter_array *input,
                                        const warpiter_array *output,
                                        warpiter_op op,
                                        const void *init);

// Sets `output[i]` to the fold of `init` and the items before `input[i]`.
warpiter_status warpiter_exclusive_scan(const warpiter_stream *stream,
                                        const warpiter_array *input,
                                        const warpiter_array *output,
                                        warpiter_op op,
                                        const void *init);

// A stable radix sort. -0 equals +0, and every NaN is equal and greatest.
warpiter_status warpiter_sort(const warpiter_stream *stream,
                              const warpiter_array *input,
                              const warpiter_array *output,
                              bool is_descending);

// Sorts the keys, and moves a value with each key.
warpiter_status warpiter_sort_pairs(const warpiter_stream *stream,
                                    const warpiter_array *keys,
                                    const warpiter_array *sorted_keys,
                                    const warpiter_array *values,
                                    const warpiter_array *sorted_values,
                                    bool is_descending);

// Frees the module. Freeing the last of a module and its kernels waits for their GPUs.
void warpiter_module_free(warpiter_module *module);

// Loads a module from a copy of its PTX or machine code.
warpiter_status warpiter_module_new(const void *image, size_t bytes, warpiter_module **module);

// Frees the kernel.
void warpiter_kernel_free(warpiter_kernel *kernel);

// The kernel with this name, which is looked for at its first launch.
warpiter_status warpiter_module_kernel(const warpiter_module *module, const char *name, warpiter_kernel **kernel);

// Launches the kernel on a GPU. The number and the sizes of the arguments are checked, which needs a driver
// for CUDA 12.4.
warpiter_status warpiter_kernel_launch(const warpiter_stream *stream,
                                       const warpiter_kernel *kernel,
                                       const warpiter_launch *launch,
                                       size_t count,
                                       const warpiter_argument *arguments);

// Frees the place.
void warpiter_place_free(warpiter_place *place);

// All of a device.
warpiter_status warpiter_place_from_device(const warpiter_device *device, warpiter_place **place);

// Exactly this stream.
warpiter_status warpiter_place_from_stream(const warpiter_stream *stream, warpiter_place **place);

// Writes `count` places, which are equal shares of a GPU's multiprocessors. On the CPU they take turns. If it fails, it
// writes none.
warpiter_status warpiter_device_split(const warpiter_device *device, size_t count, warpiter_place **places);

// Whether two are the same place.
warpiter_status warpiter_place_equals(const warpiter_place *a, const warpiter_place *b, bool *are_equal);

// Frees the grid.
void warpiter_grid_free(warpiter_grid *grid);

// The places along one axis.
warpiter_status warpiter_grid_new(size_t count, const warpiter_place *const *places, warpiter_grid **grid);

// Makes a grid of the same places in the same order, with another shape.
warpiter_status warpiter_grid_reshape(const warpiter_grid *grid,
                                      size_t rank,
                                      const size_t *shape,
                                      warpiter_grid **reshaped);

// Makes a grid with the axes from `first` to `last`, both included, made into one.
warpiter_status warpiter_grid_collapse_axes(const warpiter_grid *grid,
                                            size_t first,
                                            size_t last,
                                            warpiter_grid **collapsed);

// Gives the grid's shape. `shape` must have space for WARPITER_MAX_GRID_RANK extents.
warpiter_status warpiter_grid_shape(const warpiter_grid *grid, size_t *rank, size_t *shape);

// The place with this index.
warpiter_status warpiter_grid_place(const warpiter_grid *grid, size_t index, warpiter_place **place);

// Frees the partition.
void warpiter_partition_free(warpiter_partition *partition);

// There is a split for each axis of `shape`. Each axis of the grid is used once, or not at all if its extent is 1.
warpiter_status warpiter_partition_new(const warpiter_grid *grid,
                                       size_t rank,
                                       const size_t *shape,
                                       const warpiter_split *splits,
                                       warpiter_partition **partition);

// The index in the grid of the place that owns the item with these coordinates.
warpiter_status warpiter_partition_owner(const warpiter_partition *partition, const size_t *coordinates, size_t *owner);

// How many indices a part has along an axis. Unless `indices` is null, they are written there too.
warpiter_status warpiter_partition_indices(const warpiter_partition *partition,
                                           size_t part,
                                           size_t axis,
                                           size_t *count,
                                           size_t *indices);

// Sets `output[i]` to the fold of `init` and the items from `starts[i]` up to `ends[i]`. Unless `ends` begins at `starts[1]`, it waits.
// If `init` is null, an empty segment has no minimum or maximum, and is an error.
warpiter_status warpiter_segmented_reduce(const warpiter_stream *stream,
                                          const warpiter_array *input,
                                          const warpiter_array *starts,
                                          const warpiter_array *ends,
                                          const warpiter_array *output,
                                          warpiter_op op,
                                          const void *init);

// Sorts each such segment. In this and later jobs, the values and their output can both be null.
warpiter_status warpiter_segmented_sort(const warpiter_stream *stream,
                                        const warpiter_array *keys,
                                        const warpiter_array *starts,
                                        const warpiter_array *ends,
                                        const warpiter_array *sorted_keys,
                                        const warpiter_array *values,
                                        const warpiter_array *moved_values,
                                        bool is_descending);

// Writes the first key and the fold of the values of each run of equal keys, and their number to `count[0]`.
warpiter_status warpiter_reduce_by_key(const warpiter_stream *stream,
                                       const warpiter_array *keys,
                                       const warpiter_array *values,
                                       const warpiter_array *first_keys,
                                       const warpiter_array *output,
                                       const warpiter_array *count,
                                       warpiter_op op);

// Scans the values afresh in each run of equal keys. It is inclusive if `init` is null, and else exclusive.
warpiter_status warpiter_scan_by_key(const warpiter_stream *stream,
                                     const warpiter_array *keys,
                                     const warpiter_array *values,
                                     const warpiter_array *output,
                                     warpiter_op op,
                                     const void *init);

// Keeps the first key and value of each run of equal keys, and writes their number to `count[0]`.
warpiter_status warpiter_unique_by_key(const warpiter_stream *stream,
                                       const warpiter_array *keys,
                                       const warpiter_array *first_keys,
                                       const warpiter_array *values,
                                       const warpiter_array *moved_values,
                                       const warpiter_array *count);

// Folds `init`, which can be null, and each line along an axis into its own slot. A negative axis counts from the last.
warpiter_status warpiter_reduce_along(const warpiter_stream *stream,
                                      const warpiter_array *input,
                                      const warpiter_array *output,
                                      ptrdiff_t axis,
                                      warpiter_op op,
                                      const void *init);

// Scans each line along an axis. It is inclusive if `init` is null, and else exclusive.
warpiter_status warpiter_scan_along(const warpiter_stream *stream,
                                    const warpiter_array *input,
                                    const warpiter_array *output,
                                    ptrdiff_t axis,
                                    warpiter_op op,
                                    const void *init);

// Sorts each line along an axis.
warpiter_status warpiter_sort_along(const warpiter_stream *stream,
                                    const warpiter_array *keys,
                                    const warpiter_array *sorted_keys,
                                    const warpiter_array *values,
                                    const warpiter_array *moved_values,
                                    ptrdiff_t axis,
                                    bool is_descending);

// Writes the greatest keys of each line along an axis in order, or else the least. The lines of `best_keys` say how many.
warpiter_status warpiter_top_k_along(const warpiter_stream *stream,
                                     const warpiter_array *keys,
                                     const warpiter_array *best_keys,
                                     const warpiter_array *values,
                                     const warpiter_array *moved_values,
                                     ptrdiff_t axis,
                                     bool takes_least);

// Sets `output[i]` to `input[i] combine total`, where the total is the fold of that item's group. The groups are the segments from
// each of `offsets` to the next, or if that is null, the lines along an axis. Slots that are in no segment stay as they are.
warpiter_status warpiter_with_fold(const warpiter_stream *stream,
                                   const warpiter_array *input,
                                   const warpiter_array *output,
                                   const warpiter_array *offsets,
                                   ptrdiff_t axis,
                                   warpiter_op fold,
                                   warpiter_op combine);

// Keeps the items for which `item op *value` is not 0, and writes their number to `count[0]`. `value` is on the host, and has the
// input's type.
warpiter_status warpiter_select(const warpiter_stream *stream,
                                const warpiter_array *input,
                                const warpiter_array *output,
                                const warpiter_array *count,
                                warpiter_op op,
                                const void *value);

// Sends each item to the output of the first such test that holds, or else to `rest`. `counts` gets the first two's numbers.
warpiter_status warpiter_three_way_partition(const warpiter_stream *stream,
                                             const warpiter_array *input,
                                             const warpiter_array *first,
                                             const warpiter_array *second,
                                             const warpiter_array *rest,
                                             const warpiter_array *counts,
                                             warpiter_op first_op,
                                             const void *first_value,
                                             warpiter_op second_op,
                                             const void *second_value);

// Counts the samples in equal parts of the range from `lower` up to `upper`, one for each item of `bins`.
warpiter_status warpiter_histogram_even(const warpiter_stream *stream,
                                        const warpiter_array *samples,
                                        const warpiter_array *bins,
                                        double lower,
                                        double upper);

// Writes the indices of the keys in sorted order.
warpiter_status warpiter_argsort(const warpiter_stream *stream,
                                 const warpiter_array *keys,
                                 const warpiter_array *indices,
                                 bool is_descending);

// Fills `best_keys` with the greatest keys in order, or else with the least. Of equal keys the first win.
warpiter_status warpiter_top_k(const warpiter_stream *stream,
                               const warpiter_array *keys,
                               const warpiter_array *best_keys,
                               const warpiter_array *values,
                               const warpiter_array *moved_values,
                               bool takes_least);

// Writes the first index in `sorted` at which each value could go, or else the last.
warpiter_status warpiter_search(const warpiter_stream *stream,
                                const warpiter_array *sorted,
                                const warpiter_array *values,
                                const warpiter_array *output,
                                bool is_upper);

// Writes the items of two sorted arrays in order.
warpiter_status warpiter_merge(const warpiter_stream *stream,
                               const warpiter_array *left,
                               const warpiter_array *right,
                               const warpiter_array *output);

// Writes some items of two sorted arrays in order, and their number to `count[0]`.
warpiter_status warpiter_set_operation(const warpiter_stream *stream,
                                       const warpiter_array *left,
                                       const warpiter_array *right,
                                       const warpiter_array *output,
                                       const warpiter_array *count,
                                       warpiter_set set);

// Why this thread's last call that failed did so. The text lasts until another fails, and is empty if none has.
const char *warpiter_last_error(void);

// The library's version, such as "0.1.0".
const char *warpiter_version(void);

// Frees a text that a call has given.
void warpiter_text_free(char *text);

// Sets `table[indices[i]]` to `table[indices[i]] op values[i]`, for each `i`. With `is_any_order`, a sum of floats into a large
// table is quicker, and can differ from run to run.
warpiter_status warpiter_reduce_by_index(const warpiter_stream *stream,
                                         const warpiter_array *indices,
                                         const warpiter_array *values,
                                         const warpiter_array *table,
                                         warpiter_op op,
                                         bool is_any_order);

// Writes each distinct key and the fold of its values, and their number to `count[0]`. They come in an order that repeats on one
// device, or else by key.
warpiter_status warpiter_group_reduce(const warpiter_stream *stream,
                                      const warpiter_array *keys,
                                      const warpiter_array *values,
                                      const warpiter_array *distinct_keys,
                                      const warpiter_array *output,
                                      const warpiter_array *count,
                                      warpiter_op op,
                                      bool is_sorted);

// For each row `i`, writes `i` and each position below `counts[i]`. `count[0]` gets the number of those pairs.
warpiter_status warpiter_expand(const warpiter_stream *stream,
                                const warpiter_array *counts,
                                const warpiter_array *rows,
                                const warpiter_array *positions,
                                const warpiter_array *count);

// Makes the index of fewer than 2^32 keys, on the stream's device. It has its own copy of them.
warpiter_status warpiter_index_build(const warpiter_stream *stream, const warpiter_array *keys, warpiter_index **index);

// Writes the first row that has each key, or -1.
warpiter_status warpiter_index_find(const warpiter_stream *stream,
                                    const warpiter_index *index,
                                    const warpiter_array *keys,
                                    const warpiter_array *rows);

// Writes each pair of a place in `keys` and a row that has that key, by place and then by row, and their number to `count[0]`.
// With `is_left_join`, a key that no row has makes a pair with -1. If `places` and `rows` are both null, it only counts.
warpiter_status warpiter_index_join(const warpiter_stream *stream,
                                    const warpiter_index *index,
                                    const warpiter_array *keys,
                                    const warpiter_array *places,
                                    const warpiter_array *rows,
                                    const warpiter_array *count,
                                    bool is_left_join);

// Frees it, once the jobs that use it have ended.
void warpiter_index_free(warpiter_index *index);

// Begins a task at a place, or at the flow's if that is null. It gives a stream to put the task's work on, and in `arrays`
// a dense array for each dependency, or null for a token. They can be used until warpiter_task_end, and the flow cannot.
warpiter_status warpiter_task_begin(const warpiter_flow *flow,
                                    const warpiter_place *place,
                                    size_t count,
                                    const warpiter_dependency *dependencies,
                                    warpiter_stream **stream,
                                    warpiter_array **arrays);

// Ends the task. If `failure` is not null, the task fails for that reason, here and at the next wait, and what
// it writes is poisoned.
warpiter_status warpiter_task_end(const warpiter_flow *flow, const char *failure);

// Submits a task across a grid. `body` is called at once for each part that has items, with that part of each array.
warpiter_status warpiter_task_across(const warpiter_flow *flow,
                                     const warpiter_partition *partition,
                                     size_t count,
                                     const warpiter_dependency *dependencies,
                                     warpiter_part_body body,
                                     void *context);

// Submits a task that the host runs when its inputs are ready, perhaps on another thread, and in a graph at each launch.
// `context` must last until the flow has ended. A failure comes out of the next wait.
warpiter_status warpiter_task_on_host(const warpiter_flow *flow,
                                      size_t count,
                                      const warpiter_dependency *dependencies,
                                      warpiter_host_work work,
                                      void *context);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus
