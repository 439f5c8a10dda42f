! Two modules with a procedure of the same name, of which one is short and frequent.
module cells
contains
  subroutine update(total)
    real(8), volatile :: total
    total = total + 1
  end subroutine
end module

module grid
contains
  subroutine update(total)
    use cells, only: update_cell => update
    real(8), volatile :: total
    integer :: cell
    do cell = 1, 100000
      call update_cell(total)
    end do
  end subroutine
end module

program overhead
  use mpi
  use grid
  real(8), volatile :: total = 0
  integer :: step, error
  call MPI_Init(error)
  do step = 1, 10
    call update(total)
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end do
  call MPI_Finalize(error)
end program
