# The Julia example's neighbor list, beside the same from C. driver.h has the job.
include("../../bindings/julia/neighbors.jl")

function call(list, job, xyz, count, side)::Int32
    _, indices = build!(list, unsafe_wrap(Array, xyz, (3, Int(count))), side)
    indices[end] - 1
end

with_neighbor_list(1) do list
    pointer = @cfunction(call, Int32, (Ptr{Cvoid}, Int32, Ptr{Float32}, Int32, Float64))
    @ccall "libdriver".compare_with_c("Julia"::Cstring, 1::Int32, pointer::Ptr{Cvoid}, list::Ptr{Cvoid})::Cvoid
end
