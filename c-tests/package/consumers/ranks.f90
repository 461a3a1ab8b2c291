! What the MPI example leaves out: weights, an empty rank, single precision, and a fault on one rank of several.
program ranks
  use, intrinsic :: iso_fortran_env, only: int64
  use mpi
  use cellfold
  use cellfold_mpi
  implicit none
  real :: x(2, 400)
  integer(int64), allocatable, target :: ids(:)
  real, target :: too_short(1)
  type(cellfold_context) :: context
  type(cellfold_domain) :: domain
  integer :: rank, n, i, stat, ierror
  character(200) :: message

  call context%create()
  call domain%create(context, MPI_COMM_WORLD, stat, message)
  if (stat == 0 .or. index(message, 'MPI_Init') == 0) error stop 'before MPI_Init'
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call domain%create(context, MPI_COMM_WORLD)
  n = merge(400, 0, rank == 0)
  ids = [(i, i=1, 400)]
  x = reshape([(real(i), real(modulo(7*i, 400)), i=1, 400)], [2, 400])

  call domain%balance(x(:, :n), weights=[(1d0, i=1, n + rank)], stat=stat, errmsg=message)
  if (stat == 0 .or. index(message, 'weights') == 0) error stop 'weights of the wrong length'
  call domain%balance(x(:, :n), weights=[(1d0, i=1, n)])
  call domain%migrate(x, [cellfold_per_particle(too_short)], stat, message)
  if (stat == 0 .or. index(message, 'capacity') == 0) error stop 'an array that is too short'
  call domain%migrate(x, [cellfold_per_particle(ids)])
  n = domain%owned_count
  if (abs(n - 200) > 10 .or. any(nint(x(1, :n)) /= ids(:n))) error stop 'the migration'
  call domain%assign(x(:, :n))
  call domain%migrate(x)
  if (domain%owned_count /= n) error stop 'the assignment'
  call domain%destroy()
  call MPI_Finalize(ierror)
end program
