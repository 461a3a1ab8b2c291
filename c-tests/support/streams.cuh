// Streams and graphs for the CUDA tests.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "check.h"

#define CHECK_CUDA(call) CHECK_EQUAL(call, cudaSuccess)

// Gives the context a new stream. Tests leave their streams and graphs to the end of the process.
inline cudaStream_t use_new_stream(cellfold_context *context, unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t stream;
    CHECK_CUDA(cudaStreamCreateWithFlags(&stream, flags));
    CHECK_OK(cellfold_context_set_stream(context, stream));
    return stream;
}

// Captures in the strictest mode, in which an allocation, a wait, or work on the legacy stream spoils the graph.
template <class Enqueue>
cudaGraphExec_t capture_graph(cudaStream_t stream, Enqueue enqueue) {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    const cellfold_status status = enqueue();
    const cudaError_t ended = cudaStreamEndCapture(stream, &graph);
    CHECK_OK(status);
    CHECK_CUDA(ended);
    CHECK_CUDA(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    CHECK_CUDA(cudaGraphDestroy(graph));
    return runnable;
}

// Holds up `stream` while `work` runs, and says whether `work` ended without waiting for that stream.
template <class Work>
bool runs_while_blocked(cudaStream_t stream, Work work) {
    static std::atomic<bool> opened, gave_up;
    opened = gave_up = false;
    auto hold = [](void *) {
        for (int naps = 0; !opened && !(gave_up = naps == 3000); naps++)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
    };
    CHECK_CUDA(cudaLaunchHostFunc(stream, hold, nullptr));
    work();
    opened = true;
    CHECK_CUDA(cudaStreamSynchronize(stream));
    return !gave_up;
}
