! Partitions, and streaming their chunks. Part of cellfold.f90.
! SPDX-License-Identifier: MIT OR Apache-2.0
module cellfold_partitions
  use cellfold_base
  implicit none
  private

  ! Splits positions into compact chunks that each fit a budget with their halo. Its indices have 64 bits.
  type, public :: cellfold_partition
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int64_t) :: chunk_count = 0
  contains
    procedure :: create, get_chunk, destroy
    procedure, private :: build_f32, build_f64, stream_f32, stream_f64
    generic :: build => build_f32, build_f64
    ! Calls `process` for each chunk. `x` is that of the build.
    generic :: stream => stream_f32, stream_f64
  end type

  ! A chunk's owned particles, and then its halo. `x` is wrapped and shifted to its images, so use it with no box.
  ! `indices` gives each one's place in your arrays.
  abstract interface
    subroutine process_f32(x, indices, owned_count)
      import
      real(c_float), intent(in) :: x(:, :)
      integer(c_int64_t), intent(in) :: indices(:)
      integer, intent(in) :: owned_count
    end subroutine

    subroutine process_f64(x, indices, owned_count)
      import
      real(c_double), intent(in) :: x(:, :)
      integer(c_int64_t), intent(in) :: indices(:)
      integer, intent(in) :: owned_count
    end subroutine
  end interface

  type :: callback
    procedure(process_f32), pointer, nopass :: f32 => null()
    procedure(process_f64), pointer, nopass :: f64 => null()
  end type

contains

  ! No chunk will have over `max_particles`, with its halo of this width.
  subroutine create(self, context, halo, max_particles, stat, errmsg)
    class(cellfold_partition), intent(inout) :: self
    type(cellfold_context), intent(in) :: context
    real(c_double), intent(in) :: halo
    integer, intent(in) :: max_particles
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_partition_options) :: options
    call self%destroy()
    if (refused(max_particles > 0, 'max_particles must be positive', stat, errmsg)) return
    options%max_particles = max_particles
    call report(cellfold_partition_create(context%handle, halo, options, self%handle), stat, errmsg)
  end subroutine

  subroutine build_f32(self, x, box, stat, errmsg)
    class(cellfold_partition), intent(inout) :: self
    real(c_float), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call split(self, points_of(x, wide=.true.), box, stat, errmsg)
  end subroutine

  subroutine build_f64(self, x, box, stat, errmsg)
    class(cellfold_partition), intent(inout) :: self
    real(c_double), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call split(self, points_of(x, wide=.true.), box, stat, errmsg)
  end subroutine

  subroutine split(self, points, box, stat, errmsg)
    class(cellfold_partition), intent(inout) :: self
    type(cellfold_points), intent(in) :: points
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_partition_view) :: view
    call report_counted(cellfold_partition_build(self%handle, points, box), 'x', points%count, stat, errmsg)
    if (cellfold_partition_get_view(self%handle, view) == CELLFOLD_OK) self%chunk_count = view%chunk_count
  end subroutine

  ! Halo particle k lies at its position wrapped into the box, plus matmul(box vectors, images(:, k)). After a
  ! failure the arrays are empty.
  subroutine get_chunk(self, number, owned, halo, images, stat, errmsg)
    class(cellfold_partition), intent(in) :: self
    integer, intent(in) :: number
    integer(c_int64_t), allocatable, intent(out), optional :: owned(:), halo(:)
    integer(c_int32_t), allocatable, intent(out), optional :: images(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_chunk) :: chunk
    integer(c_int64_t), pointer :: run_ends(:)
    integer(c_int32_t), pointer :: run_images(:, :)
    integer(c_int64_t) :: k
    integer :: run
    if (.not. refused(number >= 1 .and. number <= self%chunk_count, 'number must be 1 to chunk_count', stat, errmsg)) &
      call report(cellfold_partition_get_chunk(self%handle, number - 1_c_int64_t, chunk), stat, errmsg)
    if (present(owned)) owned = from_one(chunk%owned, chunk%owned_count)
    if (present(halo)) halo = from_one(chunk%halo, chunk%halo_count)
    if (.not. present(images)) return
    call c_f_pointer(or_nothing(chunk%run_ends), run_ends, [chunk%run_count])
    call c_f_pointer(or_nothing(chunk%run_images), run_images, [3_c_int32_t, chunk%run_count])
    allocate (images(3, chunk%halo_count))
    run = 1
    do k = 1, chunk%halo_count
      do while (run_ends(run) < k)
        run = run + 1
      end do
      images(:, k) = run_images(:, run)
    end do
  end subroutine

  function from_one(first, count) result(indices)
    type(c_ptr), intent(in) :: first
    integer(c_int64_t), intent(in) :: count
    integer(c_int64_t), allocatable :: indices(:)
    integer(c_int64_t), pointer :: from_zero(:)
    call c_f_pointer(or_nothing(first), from_zero, [count])
    allocate (indices(count))
    indices(:) = from_zero + 1
  end function

  subroutine stream_f32(self, x, process, stat, errmsg)
    class(cellfold_partition), intent(in) :: self
    real(c_float), intent(in), target :: x(:, :)
    procedure(process_f32) :: process
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(callback), target :: work
    work%f32 => process
    call stream_points(self, points_of(x, wide=.true.), c_loc(work), stat, errmsg)
  end subroutine

  subroutine stream_f64(self, x, process, stat, errmsg)
    class(cellfold_partition), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)
    procedure(process_f64) :: process
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(callback), target :: work
    work%f64 => process
    call stream_points(self, points_of(x, wide=.true.), c_loc(work), stat, errmsg)
  end subroutine

  subroutine stream_points(self, points, work, stat, errmsg)
    class(cellfold_partition), intent(in) :: self
    type(cellfold_points), intent(in) :: points
    type(c_ptr), value :: work
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_stream_job) :: job
    job%process = c_funloc(process_chunk)
    job%user = work
    call report_counted(cellfold_partition_stream(self%handle, points, job), 'x', points%count, stat, errmsg)
  end subroutine

  integer(c_int) function process_chunk(user, arrays) bind(c, name='')
    type(c_ptr), value :: user
    type(cellfold_chunk_arrays), intent(in) :: arrays
    type(callback), pointer :: work
    type(cellfold_chunk), pointer :: chunk
    type(cellfold_points), pointer :: points
    real(c_float), pointer :: singles(:, :)
    real(c_double), pointer :: doubles(:, :)
    integer(c_int64_t) :: extents(2)
    call c_f_pointer(user, work)
    call c_f_pointer(arrays%chunk, chunk)
    call c_f_pointer(arrays%points, points)
    extents = [merge(3_c_int64_t, 2_c_int64_t, c_associated(points%z)), points%count]
    if (associated(work%f32)) then
      call c_f_pointer(points%x, singles, extents)
      call work%f32(singles, from_one(arrays%indices, points%count), int(chunk%owned_count))
    else
      call c_f_pointer(points%x, doubles, extents)
      call work%f64(doubles, from_one(arrays%indices, points%count), int(chunk%owned_count))
    end if
    process_chunk = 0
  end function

  subroutine destroy(self)
    class(cellfold_partition), intent(inout) :: self
    call cellfold_partition_destroy(self%handle)
    self%handle = c_null_ptr
    self%chunk_count = 0
  end subroutine
end module
