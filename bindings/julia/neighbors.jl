# A neighbor list through ccall, as the pattern for any language with a C interface:
#     LD_LIBRARY_PATH=PREFIX/lib julia neighbors.jl
const LIBRARY = "libcellfold"

# The structs of cellfold.h, field for field. Each starts with its size.
struct Points
    size::UInt32
    scalar::UInt32
    count::UInt64
    x::Ptr{Cvoid}
    y::Ptr{Cvoid}
    z::Ptr{Cvoid}
    stride::Cptrdiff_t
end

struct Box
    size::UInt32
    periodic::NTuple{3,UInt32}
    origin::NTuple{3,Float64}
    vectors::NTuple{9,Float64}
end

struct NeighborsView
    size::UInt32
    row_count::UInt32
    index_base::UInt32
    scalar::UInt32
    pair_count::UInt64
    offsets::Ptr{UInt64}
    indices::Ptr{UInt32}
    other_arrays::NTuple{7,Ptr{Cvoid}}
end

struct NeighborsOptions
    size::UInt32
    index_base::UInt32
    skin::Float64
    flags::NTuple{6,UInt32}
end

check(status) = status == 0 || error(unsafe_string(@ccall LIBRARY.cellfold_last_error()::Cstring))

"Calls `use(list)` with a new neighbor list that counts from 1, and frees the list afterwards."
function with_neighbor_list(use, cutoff; threads = 1)
    context, list = Ref(C_NULL), Ref(C_NULL)
    options = NeighborsOptions(sizeof(NeighborsOptions), 1, 0, (0, 0, 0, 0, 0, 0))
    try
        check(@ccall LIBRARY.cellfold_context_create_cpu(threads::UInt32, context::Ref{Ptr{Cvoid}})::Int32)
        check(@ccall LIBRARY.cellfold_neighbors_create(
            context[]::Ptr{Cvoid}, cutoff::Float64, options::Ref{NeighborsOptions}, list::Ref{Ptr{Cvoid}})::Int32)
        use(list[])
    finally
        @ccall LIBRARY.cellfold_neighbors_destroy(list[]::Ptr{Cvoid})::Cvoid
        @ccall LIBRARY.cellfold_context_destroy(context[]::Ptr{Cvoid})::Cvoid
    end
end

"Gives `offsets` and `indices` for the columns of `x` in a periodic cube. They hold until the list is built again or freed."
function build!(list, x::Matrix{T}, side) where {T<:Union{Float32,Float64}}
    size(x, 1) == 3 || throw(DimensionMismatch("x has size $(size(x)); give 3 rows"))
    box = Box(sizeof(Box), (1, 1, 1), (0, 0, 0), (side, 0, 0, 0, side, 0, 0, 0, side))
    GC.@preserve x begin
        points = Points(sizeof(Points), T == Float64, size(x, 2), pointer(x, 1), pointer(x, 2), pointer(x, 3), 0)
        check(@ccall LIBRARY.cellfold_neighbors_build(
            list::Ptr{Cvoid}, points::Ref{Points}, box::Ref{Box}, C_NULL::Ptr{Cvoid})::Int32)
    end
    view = Ref(NeighborsView(sizeof(NeighborsView), 0, 0, 0, 0, C_NULL, C_NULL, ntuple(_ -> C_NULL, 7)))
    check(@ccall LIBRARY.cellfold_neighbors_get_view(list::Ptr{Cvoid}, view::Ref{NeighborsView})::Int32)
    unsafe_wrap(Array, view[].offsets, view[].row_count + 1), unsafe_wrap(Array, view[].indices, view[].pair_count)
end

if abspath(PROGRAM_FILE) == @__FILE__
    x = 10 * rand(3, 1000)
    with_neighbor_list(1.5) do list
        offsets, indices = build!(list, x, 10)
        is_near(i, j) = i != j && sum(abs2, rem.(x[:, i] - x[:, j], 10, RoundNearest)) < 1.5^2
        @assert all(sort(indices[offsets[i]:offsets[i+1]-1]) == filter(j -> is_near(i, j), 1:1000) for i in 1:1000)
        println("$(length(indices)) neighbors, the same as from all pairs")
    end
end
