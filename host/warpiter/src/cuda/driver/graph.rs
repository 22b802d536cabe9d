//! The calls that build, capture and launch graphs. A node belongs to the context that is current when it is added.

use super::context::RELAXED;
use super::launch::{Attribute, packed};
use super::{Callback, Context, Current, Exec, Function, Graph, Node, RawStream};
use crate::error::{Error, Result};
use crate::launch::Launch;
use cudarc::driver::sys;
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

/// `CU_GRAPH_NODE_TYPE_CONDITIONAL`, `CU_GRAPH_COND_TYPE_WHILE` and `CU_GRAPH_COND_ASSIGN_DEFAULT`.
const CONDITIONAL: c_int = 13;
const WHILE: c_uint = 1;
const ASSIGN_DEFAULT: c_uint = 1;

/// Where a node goes: in a graph, after some of its nodes.
#[derive(Clone, Copy)]
pub(crate) struct Spot<'a> {
    pub(crate) graph: Graph,
    pub(crate) after: &'a [Node],
}

/// A launch, with its packed parameters.
#[derive(Clone, Copy)]
pub(crate) struct KernelNode<'a> {
    pub(crate) function: Function,
    pub(crate) launch: &'a Launch,
    pub(crate) parameters: &'a [u8],
}

impl KernelNode<'_> {
    /// The driver takes packed parameters, but not for a cooperative node.
    fn describe<R>(
        self,
        current: &Current,
        work: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> Result<R>,
    ) -> Result<R> {
        let (([gx, gy, gz], [bx, by, bz]), mut len) =
            (self.launch.dimensions(), self.parameters.len());
        let (first, is_packed) = (self.parameters.as_ptr(), !self.launch.is_cooperative);
        let mut extra = packed(first, &mut len);
        let places = if is_packed { Vec::new() } else { current.parameters(self.function)? };
        let mut each: Vec<*mut c_void> =
            places.iter().map(|place| first.wrapping_add(place.start).cast_mut().cast()).collect();
        work(&sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.function.0.cast(),
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: self.launch.shared_bytes as c_uint,
            kernelParams: if each.is_empty() { null_mut() } else { each.as_mut_ptr() },
            extra: if is_packed && len > 0 { extra.as_mut_ptr() } else { null_mut() },
            kern: null_mut(),
            ctx: null_mut(),
        })
    }
}

/// `CUgraphNodeParams`, for a conditional node.
#[repr(C)]
struct Conditional {
    kind: [c_int; 4],
    handle: u64,
    form: c_uint,
    bodies: c_uint,
    body: *const Graph,
    context: Context,
    reserved: [u64; 26],
}

macro_rules! add {
    ($table:expr, $name:ident($spot:expr $(, $argument:expr)*)) => {
        get!($table, $name($spot.graph, $spot.after.as_ptr(), $spot.after.len() $(, $argument)*))
    };
}

methods! {
    table;
    [] fn new_graph() -> Graph = get!(table, cuGraphCreate(0));
    [unsafe] fn destroy_graph(graph: Graph) -> () = call!(table, cuGraphDestroy(graph));
    [] fn count_nodes(graph: Graph) -> usize = {
        let mut count = 0;
        call!(table, cuGraphGetNodes(graph, null_mut(), &mut count)).map(|()| count)
    };
    [unsafe] fn add_callback(spot: Spot<'_>, function: Callback, data: *const c_void) -> Node =
        add!(table, cuGraphAddHostNode(spot, &[function as *const c_void, data]));
    [unsafe] fn add_child(spot: Spot<'_>, child: Graph) -> Node = add!(table, cuGraphAddChildGraphNode(spot, child));
    [] fn instantiate(graph: Graph) -> Exec = get!(table, cuGraphInstantiateWithFlags(graph, 0));
    /// Gives later launches the parameters of a graph of the same form. The driver can refuse.
    [unsafe] fn update(exec: Exec, graph: Graph) -> () = call!(table, cuGraphExecUpdate_v2(exec, graph, &mut [0; 3]));
    [unsafe] fn launch_graph(exec: Exec, stream: RawStream) -> () = call!(table, cuGraphLaunch(exec, stream));
    /// Launches that are under way still end.
    [unsafe] fn destroy_exec(exec: Exec) -> () = call!(table, cuGraphExecDestroy(exec));
    [] fn begin_capture(stream: RawStream) -> () = call!(table, cuStreamBeginCapture_v2(stream, RELAXED));
    [] fn end_capture(stream: RawStream) -> Graph = {
        let mut graph = Graph(null_mut());
        call!(table, cuStreamEndCapture(stream, &mut graph)).map(|()| graph)
    };
    /// The graph that a stream is being captured into, and the nodes that its next work would follow.
    [] fn capture_of(stream: RawStream) -> Option<(Graph, Vec<Node>)> = {
        let (mut status, mut graph, mut nodes, mut count) = (0, Graph(null_mut()), null(), 0);
        call!(table, cuStreamGetCaptureInfo_v2(stream, &mut status, null_mut(), &mut graph, &mut nodes, &mut count))?;
        Ok((status == 1).then(|| (graph, (0..count).map(|k| *nodes.add(k)).collect())))
    };
    /// Has the next work on a stream that is being captured follow just these nodes.
    [] fn resume_capture(stream: RawStream, after: &[Node]) -> () =
        call!(table, cuStreamUpdateCaptureDependencies(stream, after.as_ptr(), after.len(), 1));
    /// Has the driver call `function` once the graph, its copies and their launches are all gone.
    [unsafe] fn attach(graph: Graph, function: Callback, data: *const c_void) -> () =
        get!(table, cuUserObjectCreate(data, function, 1, 1)).and_then(|object| call!(table, cuGraphRetainUserObject(graph, object, 1, 1)));
}

impl Current {
    /// # Safety
    /// The kernel is safe to run whenever the graph does.
    pub(crate) unsafe fn add_kernel(&self, spot: Spot<'_>, kernel: KernelNode<'_>) -> Result<Node> {
        let table = self.driver.table;
        // SAFETY: the caller guarantees that the kernel is safe to run whenever the graph does, and the driver
        // copies its parameters.
        unsafe {
            let node = kernel.describe(self, |parameters| {
                add!(table, cuGraphAddKernelNode_v2(spot, parameters))
            })?;
            for Attribute { id, value } in Attribute::all_of(kernel.launch) {
                call!(table, cuGraphKernelNodeSetAttribute(node, id[0], &value))?;
            }
            Ok(node)
        }
    }

    /// # Safety
    /// As for [`add_kernel`](Self::add_kernel).
    pub(crate) unsafe fn update_kernel(
        &self,
        exec: Exec,
        node: Node,
        kernel: KernelNode<'_>,
    ) -> Result<()> {
        // SAFETY: the caller guarantees that the kernel is safe to run whenever the graph does, and the driver
        // copies its parameters.
        kernel.describe(self, |parameters| unsafe {
            call!(self.driver.table, cuGraphExecKernelNodeSetParams_v2(exec, node, parameters))
        })
    }

    /// # Safety
    /// The bytes can be written whenever the graph runs.
    pub(crate) unsafe fn add_zero(
        &self,
        spot: Spot<'_>,
        first: *mut u8,
        bytes: usize,
    ) -> Result<Node> {
        let dst = first.expose_provenance() as u64;
        let fill = sys::CUDA_MEMSET_NODE_PARAMS {
            dst,
            pitch: 0,
            value: 0,
            elementSize: 1,
            width: bytes,
            height: 1,
        };
        // SAFETY: the caller guarantees that the bytes can be written whenever the graph runs.
        unsafe { add!(self.driver.table, cuGraphAddMemsetNode(spot, &fill, self.driver.context)) }
    }

    /// # Safety
    /// The source and the target are valid whenever the graph runs.
    pub(crate) unsafe fn add_copy(
        &self,
        spot: Spot<'_>,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<Node> {
        let mut copy = std::mem::MaybeUninit::<sys::CUDA_MEMCPY3D>::zeroed();
        let (fields, anywhere) = (copy.as_mut_ptr(), sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED);
        // SAFETY: the caller keeps both sides valid whenever the graph runs, and the driver wants every other
        // field zero.
        unsafe {
            (&raw mut (*fields).srcMemoryType).write(anywhere);
            (&raw mut (*fields).dstMemoryType).write(anywhere);
            (*fields).srcDevice = from.expose_provenance() as u64;
            (*fields).dstDevice = to.expose_provenance() as u64;
            ((*fields).WidthInBytes, (*fields).Height, (*fields).Depth) = (bytes, 1, 1);
            add!(self.driver.table, cuGraphAddMemcpyNode(spot, fields, self.driver.context))
        }
    }

    /// The handle of a loop that is to be in this graph. It is true at the start of each launch.
    pub(crate) fn new_condition(&self, graph: Graph) -> Result<u64> {
        let mut handle = 0;
        // SAFETY: the function has the signature that the driver's header gives, and it only fills in its first
        // argument.
        let code = unsafe {
            newer!(
                self.driver.table,
                "loops",
                "12.4",
                cuGraphConditionalHandleCreate(*mut u64, Graph, Context, c_uint, c_uint)
            )?(&mut handle, graph, self.driver.context, 1, ASSIGN_DEFAULT)
        };
        self.driver.table.check("cuGraphConditionalHandleCreate", code).map(|()| handle)
    }

    /// Adds a node that runs a graph for as long as a condition holds. That graph is empty, and is the node's.
    pub(crate) fn add_loop(&self, spot: Spot<'_>, handle: u64) -> Result<(Node, Graph)> {
        const { assert!(size_of::<Conditional>() == 256) };
        let (mut node, context) = (Node(null_mut()), self.driver.context);
        let mut parameters = Conditional {
            kind: [CONDITIONAL, 0, 0, 0],
            handle,
            form: WHILE,
            bodies: 1,
            body: null(),
            context,
            reserved: [0; 26],
        };
        // SAFETY: the function has the signature that the driver's header gives, and if it succeeds it has
        // pointed `body` at one graph.
        unsafe {
            let add = newer!(
                self.driver.table,
                "loops",
                "12.4",
                cuGraphAddNode_v2(
                    *mut Node,
                    Graph,
                    *const Node,
                    *const c_void,
                    usize,
                    *mut Conditional,
                )
            )?;
            let (graph, after) = (spot.graph, spot.after);
            let code = add(&mut node, graph, after.as_ptr(), null(), after.len(), &mut parameters);
            self.driver.table.check("cuGraphAddNode", code).map(|()| (node, *parameters.body))
        }
    }
}
