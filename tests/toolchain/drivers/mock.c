// A libcuda that has the host's memory and runs no kernel. It aborts where a real driver would fault or spoil a capture.
//
// Variables take features away: NO_POOLS, NO_CONCURRENT_MANAGED, and SHARED_BYTES and STATIC_BYTES for a block's shared memory.
// Compiled with -DSTUB, it is the toolkit's stub.
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, NOT_SUPPORTED = 801, RELAXED = 2 };

#define GIVE(type, name, value) int name(type *out) { *out = (value); return 0; }
#define ACCEPT(name) int name(void) { return 0; }
#define LACK(name) int name(void) { return NOT_SUPPORTED; }
#define FORBID(holds) do { if (holds) fprintf(stderr, "mock: %s: %s\n", __func__, #holds), abort(); } while (0)

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }
static int shared_bytes(void) { return setting("SHARED_BYTES", 227 << 10); }

// The device.

#ifdef STUB
int cuInit(void) { return 34; }
#else
ACCEPT(cuInit)
#endif
GIVE(int, cuDriverGetVersion, 12000) GIVE(int, cuDeviceGetCount, 1) GIVE(int, cuDeviceGet, 0)
GIVE(intptr_t, cuDevicePrimaryCtxRetain, 8) GIVE(intptr_t, cuCtxGetCurrent, 8)
int cuDeviceGetName(char *name) { strcpy(name, "mock"); return 0; }
int cuGetErrorString(int code, const char **text) { (void)code; *text = "mock"; return 0; }

int cuDeviceGetAttribute(int *value, int attribute) {
  switch (attribute) {
    case 16: *value = 4; break;  // multiprocessors
    case 75: *value = 7; break;  // the major compute capability
    case 81: case 97: *value = shared_bytes(); break;
    case 89: *value = !setting("NO_CONCURRENT_MANAGED", 0); break;
    case 115: *value = !setting("NO_POOLS", 0); break;
    default: *value = attribute <= 7 ? 1024 : 0;  // the sizes of blocks and grids
  }
  return 0;
}

// Streams and captures. There is one graph at a time.

typedef struct { int is_destroyed, is_captured; } Stream;
static atomic_int captures, graphs;
static _Thread_local int mode;
static struct { void (*release)(void *); void *data; } user_object;

static Stream *alive(Stream *stream) { FORBID(stream->is_destroyed); return stream; }
static int on_live(Stream *stream) { FORBID(alive(stream)->is_captured); return 0; }
static void check_relaxed(void) { FORBID(captures && mode != RELAXED); }

GIVE(void *, cuStreamCreate, calloc(1, sizeof(Stream))) GIVE(void *, cuEventCreate, calloc(1, sizeof(int)))
int cuStreamDestroy_v2(Stream *stream) { alive(stream)->is_destroyed = 1; return 0; }
int cuStreamSynchronize(Stream *stream) { check_relaxed(); return on_live(stream); }
int cuStreamQuery(Stream *stream) { return cuStreamSynchronize(stream); }
int cuStreamGetId(Stream *stream, uint64_t *id) { *id = (uintptr_t)stream; return on_live(stream); }
int cuEventRecord(int *is_captured, Stream *stream) { *is_captured = alive(stream)->is_captured; return 0; }
int cuEventSynchronize(int *is_captured) { FORBID(*is_captured); check_relaxed(); return 0; }
int cuEventQuery(int *is_captured) { return cuEventSynchronize(is_captured); }
int cuEventDestroy_v2(int *event) { free(event); return 0; }
int cuStreamWaitEvent(Stream *stream, int *is_captured) { FORBID(alive(stream)->is_captured != *is_captured); return 0; }
int cuThreadExchangeStreamCaptureMode(int *other) { int own = mode; mode = *other; *other = own; return 0; }
int cuStreamBeginCapture_v2(Stream *stream) { alive(stream)->is_captured = 1; captures++; graphs++; return 0; }
int cuStreamEndCapture(Stream *stream) { alive(stream)->is_captured = 0; captures--; return 0; }
int cuStreamIsCapturing(Stream *stream, int *status) { *status = alive(stream)->is_captured; return 0; }
int cuStreamGetCaptureInfo_v2(Stream *stream, int *status, uint64_t *id) {
  if (id) *id = graphs;
  return cuStreamIsCapturing(stream, status);
}
int cuUserObjectCreate(void **object, void *data, void (*release)(void *)) {
  user_object.data = data; user_object.release = release; *object = &user_object; return 0;
}
ACCEPT(cuGraphRetainUserObject)
int cuGraphDestroy(void) { user_object.release(user_object.data); return 0; }

// Memory. `cuMemGetInfo_v2` gives what the process holds, and how many allocations it has made.

static atomic_size_t held, used, peak, allocations;

int cuMemGetInfo_v2(size_t *bytes, size_t *count) { *bytes = held; *count = allocations; return 0; }
int cuMemHostAlloc(void **memory, size_t bytes) { check_relaxed(); *memory = calloc(1, bytes); return 0; }
int cuMemFreeHost(void *memory) { check_relaxed(); free(memory); return 0; }
int cuMemAlloc_v2(void **memory, size_t bytes) {
  cuMemHostAlloc(memory, bytes);
  held += malloc_usable_size(*memory); allocations++; return 0;
}
int cuMemFree_v2(void *memory) { held -= malloc_usable_size(memory); return cuMemFreeHost(memory); }
int cuMemAllocManaged(void **memory, size_t bytes) {
  FORBID(setting("NO_CONCURRENT_MANAGED", 0));
  return cuMemAlloc_v2(memory, bytes);
}
int cuMemPoolCreate(intptr_t *pool) { *pool = 8; return setting("NO_POOLS", 0) ? NOT_SUPPORTED : 0; }
int cuMemAllocFromPoolAsync(void **memory, size_t bytes, void *pool, Stream *stream) {
  FORBID(!pool);
  cuMemHostAlloc(memory, bytes);
  used += malloc_usable_size(*memory);
  allocations++;
  if (used > peak) peak = used;
  if (used > held) held = used;
  return on_live(stream);
}
int cuMemFreeAsync(void *memory, Stream *stream) {
  FORBID(setting("NO_POOLS", 0));
  used -= malloc_usable_size(memory); cuMemFreeHost(memory); return on_live(stream);
}
int cuMemPoolGetAttribute(void *pool, int attribute, uint64_t *value) {
  (void)pool;
  *value = attribute == 8 ? peak : used;
  return 0;
}
int cuMemPoolSetAttribute(void *pool, int attribute) { (void)pool; peak = attribute == 8 ? 0 : peak; return 0; }
int cuMemPoolTrimTo(void *pool, size_t kept) {
  size_t least = kept > used ? kept : used;
  (void)pool; check_relaxed(); held = held > least ? least : held; return 0;
}
int cuMemsetD8Async(void *to, int value, size_t bytes, Stream *stream) { alive(stream); memset(to, value, bytes); return 0; }
int cuMemcpyAsync(void *to, void *from, size_t bytes, Stream *stream) { alive(stream); memcpy(to, from, bytes); return 0; }

// Kernels. A function is the dynamic shared memory that it may be launched with.

static int static_bytes(void) { return setting("STATIC_BYTES", 0); }

int cuModuleLoadDataEx(void **module) { check_relaxed(); *module = &graphs; return 0; }
int cuModuleUnload(void) { check_relaxed(); return 0; }
int cuModuleGetFunction(int **function) { *function = malloc(sizeof(int)); **function = (48 << 10) - static_bytes(); return 0; }
int cuFuncGetAttribute(int *value, int attribute) { *value = attribute == 1 ? static_bytes() : 1024; return 0; }
int cuFuncSetAttribute(int *function, int attribute, int bytes) {
  FORBID(attribute != 8);
  if (bytes + static_bytes() > shared_bytes()) return INVALID_VALUE;
  *function = bytes;
  return 0;
}
GIVE(int, cuOccupancyMaxActiveBlocksPerMultiprocessor, 1)
GIVE(int, cuOccupancyMaxPotentialClusterSize, 8)
int cuLaunchKernel(int *function, int gx, int gy, int gz, int bx, int by, int bz, int bytes, Stream *stream) {
  alive(stream); return bytes > *function || !gx || !gy || !gz || !bx || !by || !bz ? INVALID_VALUE : 0;
}
int cuLaunchHostFunc(Stream *stream, void (*work)(void *), void *data) { on_live(stream); work(data); return 0; }

LACK(cuDeviceCanAccessPeer) LACK(cuPointerGetAttribute) LACK(cuCtxPushCurrent_v2) LACK(cuCtxPopCurrent_v2)
LACK(cuMemPoolSetAccess) LACK(cuEventElapsedTime) LACK(cuCtxGetLimit) LACK(cuCtxSetLimit) LACK(cuCtxGetDevice)
LACK(cuCtxGetId) LACK(cuStreamUpdateCaptureDependencies) LACK(cuGraphCreate) LACK(cuGraphGetNodes)
LACK(cuGraphAddKernelNode_v2) LACK(cuGraphKernelNodeSetAttribute) LACK(cuGraphAddMemsetNode) LACK(cuGraphAddMemcpyNode)
LACK(cuGraphAddHostNode) LACK(cuGraphAddChildGraphNode) LACK(cuGraphInstantiateWithFlags) LACK(cuGraphExecUpdate_v2)
LACK(cuGraphExecKernelNodeSetParams_v2) LACK(cuGraphLaunch) LACK(cuGraphExecDestroy) LACK(cuLaunchKernelEx)
