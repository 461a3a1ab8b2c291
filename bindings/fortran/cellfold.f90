! Cellfold for Fortran 2018. Compile this one file with your program; it includes the others beside it.
! SPDX-License-Identifier: MIT OR Apache-2.0
!
! Positions are x(3, n) or x(2, n), and indices count from 1. Results are pointers to arrays that the object owns, which
! hold until its next call. A failed call stops the program with a message, unless you pass `stat`.
include 'c_api.f90'
include 'base.f90'
include 'cells.f90'
include 'neighbors.f90'
include 'orders.f90'
include 'lists.f90'
include 'partition.f90'

module cellfold
  use cellfold_c, only: cellfold_box, CELLFOLD_OK, CELLFOLD_ERROR_ARGUMENT, CELLFOLD_ERROR_DATA, CELLFOLD_ERROR_LIMIT, &
                        CELLFOLD_ERROR_MEMORY, CELLFOLD_UNLISTED
  use cellfold_base, only: cellfold_context, cellfold_make_box, cellfold_message
  use cellfold_cell_lists, only: cellfold_cell_list
  use cellfold_neighbor_lists, only: cellfold_neighbor_list
  use cellfold_orders, only: cellfold_hilbert_order, cellfold_sorter
  use cellfold_linked_lists, only: cellfold_flat_lists
  use cellfold_partitions, only: cellfold_partition
  implicit none
end module
