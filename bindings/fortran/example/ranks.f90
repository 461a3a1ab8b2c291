! Counts each particle's neighbors across MPI ranks, in arrays of a fixed size.
program ranks
  use mpi
  use cellfold
  use cellfold_mpi
  implicit none
  integer, parameter :: dp = kind(1d0), side = 16, total = side**3, room = 4*total
  real(dp), parameter :: cutoff = 1.5_dp
  real(dp), save :: x(3, room)
  integer, save, target :: site(3, room)
  type(cellfold_context) :: context
  type(cellfold_domain) :: domain
  type(cellfold_neighbor_list) :: list
  integer :: rank, rank_count, n, id, ierror

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, rank_count, ierror)

  ! A periodic lattice, dealt to the ranks like cards. Each site has 18 others within the cutoff.
  n = 0
  do id = rank, total - 1, rank_count
    n = n + 1
    site(:, n) = modulo(id/[1, side, side**2], side)
    x(:, n) = site(:, n)
  end do

  call context%create()
  call domain%create(context, MPI_COMM_WORLD)
  call domain%balance(x(:, :n), cellfold_make_box(real([side, side, side], dp), periodic=.true.))
  call domain%migrate(x, [cellfold_per_particle(site)])
  call domain%find_halo(x(:, :domain%owned_count), cutoff)
  call domain%exchange(x, [cellfold_per_particle(site)])
  n = domain%owned_count + domain%halo_count

  ! The halo holds the periodic images, so the search takes no box.
  call list%create(context, cutoff)
  call list%build(x(:, :n), owned_count=domain%owned_count)
  if (any(list%offsets(2:) - list%offsets(:domain%owned_count) /= 18)) error stop 'a neighbor is missing'
  if (any(modulo(nint(x(:, :n)), side) /= site(:, :n))) error stop 'an array was left behind'
  call MPI_Allreduce(domain%owned_count, n, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
  if (n /= total) error stop 'a particle was lost'
  print '(3(a, i0))', 'rank ', rank, ' owns ', domain%owned_count, ' particles, with a halo of ', domain%halo_count

  call list%destroy()
  call domain%destroy()
  call context%destroy()
  call MPI_Finalize(ierror)
end program
